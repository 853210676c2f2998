"""`nodgate policy suggest` and `backtest`. Both stream the history, and change nothing."""
