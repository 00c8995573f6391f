"""Tell from names alone that an Ollama model runs on Ollama's own servers."""

import os
import re
from urllib.parse import urlsplit

from overread.core.config import CoreSettings

CLOUD = "ollama.com"


def server_address(settings: CoreSettings) -> str:
    return settings.host or os.environ.get("OLLAMA_HOST") or "http://127.0.0.1:11434"


def is_cloud_model(name: str) -> bool:
    return bool(re.search(r"[:-]cloud(:|$)", name.strip(), re.IGNORECASE))


def is_cloud_host(address: str) -> bool:
    try:
        host = urlsplit(address if "://" in address else f"//{address}").hostname or ""
    except ValueError:  # the client refuses it too
        return False
    return f".{host.strip().rstrip('.')}".endswith((f".{CLOUD}", ".ollama.ai"))
