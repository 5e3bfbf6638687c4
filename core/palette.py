"""The colours of real and fake, on pages and in reports alike (Okabe and Ito's colour-blind-safe set)."""

COLOURS: dict[str | None, str] = {"real": "#0072b2", "fake": "#e69f00", None: "#999999"}
