"""`datasette agent eval`: ask a team's questions, and compare the agent's rows with the right ones."""
