"""Other families of models on the problem that `train` solves, and their leaderboard."""
