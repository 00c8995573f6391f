# Sourced: serves S3 on loopback, with rclone, until the shell exits.
cache="${XDG_CACHE_HOME:-$HOME/.cache}/overread-ci"
export TEST_S3_ENDPOINT=http://127.0.0.1:11578

[ -x "$cache/rclone/bin/rclone" ] || micromamba create -q -y -p "$cache/rclone" -c conda-forge rclone
"$cache/rclone/bin/rclone" serve s3 "$(mktemp -d)" --addr "${TEST_S3_ENDPOINT#http://}" --auth-key test,testtest 2>"$cache/s3.log" &
trap 'kill $(jobs -p)' EXIT
