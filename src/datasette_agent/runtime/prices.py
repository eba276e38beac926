"""What a model call costs, by the list that comes with genai-prices. Nothing is fetched."""

import asyncio
from typing import Any
from urllib.parse import urlsplit

from ..common import Json
from .usage import Tokens, tokens_in


def provider_of(model: Any) -> Json | None:
    """The endpoint decides, since a model of the same name costs something else elsewhere."""
    if address := getattr(model, "api_base", None) or getattr(model, "base_url", None):
        return {"provider_api_url": address} if urlsplit(address).scheme == "https" else None
    return {"provider_id": model.needs_key} if model.needs_key else None


async def cost_of(model: Any, usage: Json) -> float | None:
    """In US dollars."""
    if not (provider := provider_of(model)) or usage["input"] is None:
        return None
    name = getattr(model, "model_name", None) or model.model_id.removeprefix(f"{model.needs_key}/")
    return await asyncio.to_thread(_look_up, name, provider, tokens_in(usage))


def _look_up(name: str, provider: Json, tokens: Tokens) -> float | None:
    import genai_prices  # most of a second

    counts = genai_prices.Usage(**{f"{kind}_tokens": count for kind, count in vars(tokens).items()})
    try:
        return float(genai_prices.calc_price(counts, name, **provider).total_price)
    except LookupError, ValueError:
        return None
