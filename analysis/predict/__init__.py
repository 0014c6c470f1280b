"""From an unshaped run, each cell's handshake on other links. docs/guides/predict.md has the model.

capture -> `Script` (who wrote how much, after how much computing) -> `replay` over a link
"""
