"""A tool that asks questions. It is run again from its start after each answer, so it acts only after the last."""

import json

from datasette import hookimpl

from datasette_agent.tools import AgentTool

ORDERS = []


async def order_lunch(datasette, actor, context):
    dish = await context.ask_user("Which dish?", options=["Soup", "Salad"])
    note = await context.ask_user("Any note for the kitchen?", free_text=True)
    if not await context.ask_user("Place the order?", text=f"{dish} <{note}>"):
        return json.dumps({"ok": False, "cancelled": True})
    ORDERS.append((dish, note))
    return json.dumps({"ok": True, "dish": dish, "note": note})


@hookimpl
def register_agent_tools():
    return [AgentTool("order_lunch", "Order lunch for the user.", {"type": "object", "properties": {}}, order_lunch)]
