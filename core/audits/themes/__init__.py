"""Error themes: kinds of image on which a model errs more often than on the rest."""
