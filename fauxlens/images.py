"""A DataFrame of images."""

import pandas as pd


class Images(pd.DataFrame):
    """An ordinary DataFrame. In a notebook, thumbnails of its first rows stand above the table."""

    @property
    def _constructor(self) -> type["Images"]:
        return Images

    def _repr_html_(self) -> str:
        from core.reporting.notebook import images_html

        return images_html(self) + (pd.DataFrame(self)._repr_html_() or "")  # type: ignore[operator]
