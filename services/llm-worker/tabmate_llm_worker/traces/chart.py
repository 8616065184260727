"""The sidebar's one chart, as ECharts options. It is about 325 by 200 px."""

from collections.abc import Sequence
from typing import Any

from tabmate.analysis.wording import figure

_BARS = 5


def bars(title: str, values: Sequence[tuple[str, float]]) -> dict[str, Any]:
    """Milliseconds, largest first. Each label lies above its bar, since beside it there would be no room for either.

    There is no tooltip, which would be HTML: all that the chart shows is drawn on its canvas.
    """
    labels = [label for label, _ in values[:_BARS]]
    return {
        "title": {"text": title, "left": 1, "top": 1, "textStyle": {"fontSize": 12, "color": "#1e1a2e"}},
        "grid": {"left": 6, "right": 62, "top": 32, "height": min(52 * len(labels), 160)},
        # The extension reads `axisPointer` without looking whether it is there.
        "xAxis": {"type": "value", "show": False, "max": "dataMax", "axisPointer": {}},
        "yAxis": {
            "type": "category",
            "data": labels,
            "inverse": True,
            "axisLine": {"show": False},
            "axisTick": {"show": False},
            "axisLabel": {
                "inside": True,
                "interval": 0,
                "margin": 0,
                "verticalAlign": "bottom",
                "padding": [0, 0, 7, 0],
                "width": 290,
                "overflow": "truncate",
                "fontSize": 11,
                "color": "#4b465e",
            },
        },
        "series": [
            {
                "type": "bar",
                "data": [float(figure(ms)) for _, ms in values[:_BARS]],
                "silent": True,
                "barWidth": 10,
                "barMinHeight": 2,
                "itemStyle": {"color": "#754bde", "borderRadius": 3},
                "label": {"show": True, "position": "right", "formatter": "{c} ms", "fontSize": 11},
            }
        ],
    }
