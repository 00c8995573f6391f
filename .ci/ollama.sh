# Sourced: serves a 135M-parameter model on loopback until the shell exits, and tells the tests where.
cache="${XDG_CACHE_HOME:-$HOME/.cache}/overread-ci"
export TEST_OLLAMA_HOST=127.0.0.1:11577
ollama=(env OLLAMA_HOST="$TEST_OLLAMA_HOST" OLLAMA_MODELS="$cache/models" OLLAMA_NO_CLOUD=1 "$cache/ollama/bin/ollama")

mkdir -p "$cache/weights"
[ -x "$cache/ollama/bin/ollama" ] || micromamba create -q -y -p "$cache/ollama" -c conda-forge "ollama=*=cpu*"
"${ollama[@]}" serve >"$cache/ollama.log" 2>&1 &
trap 'kill $(jobs -p)' EXIT
curl -fsS --retry 30 --retry-connrefused --retry-delay 1 -o /dev/null "http://$TEST_OLLAMA_HOST" 2>/dev/null

if ! "${ollama[@]}" show smol:135m >/dev/null 2>&1; then
    for file in model.safetensors {config,generation_config,tokenizer,tokenizer_config,special_tokens_map}.json; do
        curl -fsSL -o "$cache/weights/$file" "https://huggingface.co/HuggingFaceTB/SmolLM2-135M-Instruct/resolve/main/$file"
    done
    echo "FROM $cache/weights" >"$cache/Modelfile"
    "${ollama[@]}" create smol:135m -f "$cache/Modelfile" 2>>"$cache/ollama.log"
fi
