"""From an unshaped run, each cell's handshake on other links: docs/method/prediction.md.

capture -> `Script` (who wrote how much, after how much computing) -> `replay` over a link

That is TCP's way. quic/ has QUIC's.
"""
