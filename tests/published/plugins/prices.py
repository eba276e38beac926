"""datasette-llm-accountant would fetch its prices from the internet."""

from datasette import hookimpl
from datasette_llm_accountant.pricing import Nanocents, PricingProvider


class CentPerTenTokens(PricingProvider):
    async def calculate_cost_from_response(self, model_id, usage, response):
        return Nanocents.from_cents((usage.input + usage.output) / 10)


@hookimpl
def register_llm_accountant_pricing():
    return CentPerTenTokens()
