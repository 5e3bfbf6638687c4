"""The views that analysts query. They work in plain `sqlite3`, and only ever gain columns."""

from core.manifest.measured import measurable

_PATH = "CASE rel_path WHEN '' THEN r.path ELSE r.path || '/' || rel_path END"

VIEWS = {
    "v_images": f"""
        SELECT i.id AS image_id, {_PATH} AS path, i.status, c.sha256, p.phash,
               c.width, c.height, c.format, c.jpeg_quality, i.label, i.generator, i.source, i.category,
               i.cluster_id, i.split, i.label_state, i.declared_label, i.declared_split, i.left_out,
               i.group_id, i.pair, i.fold, c.bytes, p.blank, c.provenance, i.added_at,
               i.picture_id, coalesce(i.arrived_at, i.added_at) AS arrived_at
        FROM images i JOIN roots r ON r.id = i.root_id LEFT JOIN contents c ON c.id = i.content_id
        LEFT JOIN pictures p ON p.id = i.picture_id""",
    "v_attributes": """
        SELECT a.image_id, n.name, a.value FROM attributes a JOIN attribute_names n ON n.id = a.name_id""",
    "v_predictions": f"""
        SELECT m.name AS model, images.id AS image_id, {_PATH} AS path,
               split, label, generator, source, p.probability,
               CASE WHEN p.probability >= m.threshold THEN 'fake' ELSE 'real' END AS predicted,
               p.unsure, p.out_of_fold, m.is_champion, p.picture_id,
               {measurable("m.id", constant=False)} AS measured
        FROM predictions p JOIN models m ON m.id = p.model_id
        JOIN images ON images.picture_id = p.picture_id JOIN roots r ON r.id = root_id""",
    "v_reviews": """
        SELECT coalesce(
                   (SELECT id FROM images
                    WHERE id = d.image_id AND picture_id = d.picture_id AND status = 'ok'),
                   (SELECT min(id) FROM images WHERE picture_id = d.picture_id AND status = 'ok'),
                   (SELECT id FROM images WHERE id = d.image_id AND picture_id = d.picture_id),
                   (SELECT min(id) FROM images WHERE picture_id = d.picture_id)) AS image_id,
               d.reviewer, d.decision, d.note, d.created_at, d.id AS decision_id, c.sha256, d.cause, d.queue,
               d.second, d.picked, d.undoes, EXISTS (SELECT 1 FROM decisions WHERE undoes = d.id) AS undone,
               d.picture_id
        FROM decisions d JOIN contents c ON c.id = d.content_id""",
    "v_tags": """
        SELECT i.id AS image_id, t.tag, t.reviewer, t.created_at, t.picture_id
        FROM tag_changes t JOIN images i ON i.picture_id = t.picture_id
        WHERE t.added AND NOT EXISTS (
            SELECT 1 FROM tag_changes WHERE tag = t.tag AND picture_id = t.picture_id AND id > t.id)""",
    "v_lightness": """
        SELECT i.id AS image_id, l.face_found, l.lightness, l.band
        FROM lightness l JOIN images i ON i.picture_id = l.picture_id""",
    "v_models": """
        SELECT m.name AS model, m.recipe, m.created_at, m.threshold, m.is_champion, p.name AS parent
        FROM models m LEFT JOIN models p ON p.id = m.parent_id""",
}
