"""Run a GGUF model inside this process with llama.cpp, behind a key on a loopback port."""

import atexit
import re
import secrets
from dataclasses import dataclass
from importlib import resources, util
from pathlib import Path
from typing import Any

import click
import httpx2

CONTEXT_TOKENS = 16_384
REPLY_TOKENS = 2_048
QUANTIZATION = "Q4_K_M"
_servers: list[Any] = []  # a server runs for as long as something refers to it
atexit.register(_servers.clear)


@dataclass(frozen=True)
class LocalModel:
    name: str
    url: str
    key: str
    prompt_tokens: int


def start_local_model(source: str) -> LocalModel:
    if not (util.find_spec("xllamacpp") and util.find_spec("huggingface_hub")):
        raise click.ClickException(
            "--local needs the extra 'local': use `uv run --extra local …`, or `pip install '.[local]'` in a clone."
        )
    is_file = source.lower().endswith(".gguf") or not re.fullmatch(r"\w[\w.-]*/[\w.-]+(:[\w.-]+)?", source)
    path, key = Path(source) if is_file else _download(source), secrets.token_hex(16)
    if not path.is_file():
        raise click.ClickException(f"There is no file {source}. --local takes a GGUF file or a name like OWNER/MODEL.")
    click.echo(f"Loading {path.name}…", err=True)
    properties = _load(path, key, None)
    if not properties["chat_template_caps"]["supports_tools"]:
        if "<|im_start|>" not in properties["chat_template"]:
            raise click.ClickException(f"{path.name} cannot call tools: its chat template has no place for them.")
        properties = _load(path, key, (resources.files(__package__) / "chatml_tools.jinja").read_text("utf-8"))
    context = properties["default_generation_settings"]["n_ctx"]
    return LocalModel(path.stem, f"{_servers[0].listening_address}/v1", key, context - min(REPLY_TOKENS, context // 4))


def _load(path: Path, key: str, template: str | None) -> Any:
    import xllamacpp

    parameters = xllamacpp.CommonParams()
    parameters.model.path, parameters.api_keys, parameters.chat_template = str(path), [key], template or ""
    parameters.n_ctx, parameters.n_predict = CONTEXT_TOKENS, REPLY_TOKENS
    parameters.n_parallel = 1  # one slot keeps the whole context, and its cached prompt
    parameters.sampling.temp = 0.2  # SQL gains nothing from variety
    parameters.ui, parameters.warmup, parameters.verbosity = False, False, 0
    _servers.clear()
    try:
        _servers.append(xllamacpp.Server(parameters))
    except RuntimeError:
        raise click.ClickException(
            f"{path} could not be loaded. Is it a whole GGUF file, and does it fit in memory?"
        ) from None
    address, headers = _servers[0].listening_address, {"Authorization": f"Bearer {key}"}
    return httpx2.get(f"{address}/props", headers=headers, trust_env=False).json()


def _download(source: str) -> Path:
    """`source` is OWNER/MODEL or OWNER/MODEL:QUANTIZATION. A model that is in the cache needs no network."""
    import huggingface_hub as hub
    from huggingface_hub.constants import HF_HUB_CACHE

    repository, _, quantization = source.partition(":")
    wanted = (quantization or QUANTIZATION).lower()

    def choose(files: list[str], exact: bool) -> list[str]:
        models = sorted(name for name in files if name.lower().endswith(".gguf") and "mmproj" not in name.lower())
        models = [name for name in models if wanted in name.lower()] or ([] if exact else models)
        stems = [re.sub(r"-\d+-of-\d+\.gguf$", "", name) for name in models]  # a large model comes in parts
        return [name for name, stem in zip(models, stems, strict=True) if stem == stems[0]]

    snapshots = Path(HF_HUB_CACHE, f"models--{repository.replace('/', '--')}", "snapshots")
    if len(cached := choose([str(path) for path in snapshots.glob("*/*.gguf")], exact=True)) == 1:
        return Path(cached[0])
    try:
        files = choose([file.rfilename for file in hub.model_info(repository).siblings or ()], exact=bool(quantization))
        if files:
            click.echo(f"Downloading {files[0]} from huggingface.co, once…", err=True)
        paths = [Path(hub.hf_hub_download(repository, name)) for name in files]
    except Exception as error:
        reason = getattr(getattr(error, "response", None), "status_code", None) or type(error).__name__
        raise click.ClickException(
            f"{repository} could not be downloaded from huggingface.co ({reason}). "
            "Check the name and the network, or give --local the path of a GGUF file."
        ) from None
    if not paths:
        kind = f"{quantization} GGUF" if quantization else "GGUF"
        raise click.ClickException(f"{repository} has no {kind} file. Such repositories usually end in -GGUF.")
    return paths[0]
