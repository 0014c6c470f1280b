"""From rows to a figure.

`kinds` chooses what is drawn. Each kind puts `marks` on the `scales` of some panels, and `layout`
arranges those as Vega-Lite.
"""
