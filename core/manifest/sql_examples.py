"""Queries to start from, by title."""

from textwrap import dedent

_EXAMPLES = {
    "Images by split and label": """
        SELECT split, label, count(*) AS images
        FROM v_images WHERE status = 'ok'
        GROUP BY split, label""",
    "The champion's most confident false positives": """
        SELECT image_id, probability, source, split, path
        FROM v_predictions
        WHERE is_champion AND measured AND label = 'real' AND predicted = 'fake'
        ORDER BY probability DESC LIMIT 100""",
    "Fakes that the champion missed": """
        SELECT image_id, probability, generator, split, path
        FROM v_predictions
        WHERE is_champion AND measured AND label = 'fake' AND predicted = 'real'
        ORDER BY probability LIMIT 100""",
    "Test recall, by generator": """
        SELECT generator, count(*) AS fakes, sum(predicted = 'fake') AS flagged
        FROM v_predictions
        WHERE is_champion AND measured AND label = 'fake' AND split LIKE 'test%'
        GROUP BY generator ORDER BY 1.0 * flagged / fakes""",
    "Test reals flagged, by source": """
        SELECT source, count(*) AS reals, sum(predicted = 'fake') AS flagged
        FROM v_predictions
        WHERE is_champion AND measured AND label = 'real' AND split LIKE 'test%'
        GROUP BY source ORDER BY 1.0 * flagged / reals DESC""",
    "Test reals flagged, by each value of your columns": """
        SELECT name, value, count(*) AS reals, sum(predicted = 'fake') AS flagged
        FROM v_predictions JOIN v_attributes USING (image_id)
        WHERE is_champion AND measured AND label = 'real' AND split LIKE 'test%'
        GROUP BY name, value HAVING reals >= 5 ORDER BY 1.0 * flagged / reals DESC""",
    "Unlabelled images that look generated": """
        SELECT image_id, probability, unsure, path
        FROM v_predictions
        WHERE is_champion AND label IS NULL AND predicted = 'fake'
        ORDER BY probability DESC LIMIT 100""",
    "Format and JPEG quality by label": """
        SELECT format, jpeg_quality, sum(label = 'real') AS reals, sum(label = 'fake') AS fakes
        FROM v_images WHERE status = 'ok' AND label IS NOT NULL
        GROUP BY format, jpeg_quality ORDER BY count(*) DESC""",
    "The largest duplicate clusters": """
        SELECT min(image_id) AS image_id, cluster_id, count(*) AS files,
               group_concat(DISTINCT label) AS labels
        FROM v_images WHERE cluster_id IS NOT NULL
        GROUP BY cluster_id ORDER BY files DESC LIMIT 100""",
    "Labelled images left out of every split": """
        SELECT image_id, left_out, label, path
        FROM v_images WHERE status = 'ok' AND left_out IS NOT NULL AND label IS NOT NULL""",
    "Files that cannot be used": """
        SELECT status, path FROM v_images WHERE status != 'ok' ORDER BY status""",
    "Labels that review changed": """
        SELECT image_id, declared_label, label, path
        FROM v_images WHERE label_state = 'decided' AND label != declared_label""",
    "Decisions by reviewer and day": """
        SELECT date(created_at) AS day, reviewer, count(*) AS decisions
        FROM v_reviews WHERE decision != 'undo' AND NOT undone
        GROUP BY day, reviewer ORDER BY day DESC""",
    "Where another model disagrees with the champion": """
        SELECT a.image_id, a.label, a.probability AS champion, b.model, b.probability AS other
        FROM v_predictions a JOIN v_predictions b ON b.image_id = a.image_id AND b.predicted != a.predicted
        WHERE a.is_champion AND a.measured AND b.measured AND a.split = 'val'
        ORDER BY abs(a.probability - b.probability) DESC LIMIT 100""",
    "Test reals flagged, by apparent lightness": """
        SELECT band, count(*) AS reals, sum(predicted = 'fake') AS flagged
        FROM v_predictions JOIN v_lightness USING (image_id)
        WHERE is_champion AND measured AND face_found AND label = 'real' AND split LIKE 'test%'
        GROUP BY band""",
}
EXAMPLES = {title: dedent(sql).strip() for title, sql in _EXAMPLES.items()}
