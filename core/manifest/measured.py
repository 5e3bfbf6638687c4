"""Which images a model may be measured on. `v_predictions`, the filters and every audit use this one rule.

It is plain SQL about a row of `images`, so it gives the same answer in any SQLite client and writes nothing.
"""

COUNTED = """(images.status = 'ok' AND images.assigned != 'train' AND images.id = (
        SELECT min(id) FROM images same
        WHERE same.picture_id = images.picture_id AND same.status = 'ok' AND same.assigned IS NOT NULL))"""
"""The file is the first of its picture in a validation or test set, so that a picture counts once."""


def seen(model: str, *, constant: bool) -> str:
    """The model with this id has used the picture, or one grouped with it, even if those files have gone.

    Training on a picture rules it out everywhere. Having set the calibration or threshold rules it out of
    test data only. SQLite computes each list once for a query: for that model if its id is `constant`,
    and otherwise for all models.
    """
    uses = f"""JOIN (SELECT 0 AS in_val UNION SELECT 1) ON (used.role = 'train' OR NOT in_val)
                {f"AND used.model_id = {model}" if constant else ""}"""
    # `model_images` is indexed by model first, so a picture is looked up once for each model.
    records = "CROSS JOIN models CROSS JOIN model_images used ON model_id = models.id AND used.picture_id"
    row = f"{model}, images.assigned = 'val'"
    # A group never spans splits, so only a file that has left its split can share a group with another split.
    # Clusters are found before the next split joins them into groups.
    # CASE spares SQLite from telling null from false, for which it would read a whole list for every row.
    return f"""CASE WHEN EXISTS (
            SELECT 1 FROM model_images used
            WHERE used.model_id = {model} AND used.picture_id = images.picture_id
                AND (used.role = 'train' OR images.assigned != 'val'))
        OR ({row}, images.group_id) IN (
            SELECT used.model_id, in_val, file.group_id
            FROM images file JOIN model_images used USING (picture_id) {uses}
            WHERE file.split IS NOT 'train' AND file.split IS NOT used.role)
        OR ({row}, images.cluster_id) IN (
            SELECT used.model_id, in_val, file.cluster_id
            FROM images file {records} = file.picture_id {uses}
            WHERE file.cluster_id > 0)
        OR ({row}, images.picture_id) IN (
            SELECT used.model_id, in_val, copy
            FROM (SELECT first_id AS original, second_id AS copy FROM edges
                  UNION ALL SELECT second_id, first_id FROM edges)
            {records} = original {uses}
            WHERE NOT EXISTS (SELECT 1 FROM images WHERE picture_id = original AND status = 'ok'))
        THEN 1 ELSE 0 END"""


def measurable(model: str, *, constant: bool) -> str:
    """1 for a labelled validation or test image that counts for the model with this id, otherwise 0."""
    return f"""CASE WHEN images.label IS NOT NULL AND {COUNTED}
        THEN NOT {seen(model, constant=constant)} ELSE 0 END"""
