"""Identity by picture, and memory of files that have gone.

Each stored SHA-256 becomes a picture with the same id. The next ingest hashes its pixels, and merges the
pictures that turn out to be one. Tables are rebuilt in SQL, since Alembic's batch mode cannot copy a table
that has a generated column.
"""

from alembic import op

revision = "0002"
down_revision = "0001"

PAIR_AND_FOLD = "iif(pair IS NULL, 0, 32) + iif(fold IS NULL, 0, 64)"  # only a table can have given these


def upgrade() -> None:
    op.execute("PRAGMA legacy_alter_table = ON")  # a rename must leave other tables' foreign keys alone
    op.execute("""
        CREATE TABLE pictures (
            id INTEGER NOT NULL, "key" TEXT NOT NULL, phash TEXT NOT NULL, blank BOOLEAN NOT NULL,
            decided TEXT, split TEXT, CONSTRAINT pk_pictures PRIMARY KEY (id))""")
    op.execute("INSERT INTO pictures SELECT id, sha256, phash, blank, decided, side FROM contents")
    _files()
    _human_work()
    _duplicates()
    _scores()
    op.execute("PRAGMA legacy_alter_table = OFF")


def _files() -> None:
    _rebuild(
        "contents",
        f"""id INTEGER NOT NULL, picture_id INTEGER NOT NULL, sha256 TEXT NOT NULL, pixel_hash TEXT,
            decoder TEXT, width INTEGER NOT NULL, height INTEGER NOT NULL, bytes INTEGER NOT NULL,
            format TEXT NOT NULL, lossless BOOLEAN NOT NULL, jpeg_quality INTEGER, jpeg_tables TEXT,
            subsampling TEXT, has_exif BOOLEAN NOT NULL, provenance JSON,
            CONSTRAINT pk_contents PRIMARY KEY (id), CONSTRAINT uq_contents_sha256 UNIQUE (sha256),
            {_refers("contents", "picture_id")}""",
        """id, id, sha256, NULL, NULL, width, height, bytes, format, lossless, jpeg_quality, jpeg_tables,
           subsampling, has_exif, provenance""",
        indexed=("picture_id", "pixel_hash"),
    )
    op.execute("CREATE INDEX ix_contents_provenance ON contents (id) WHERE provenance IS NOT NULL")
    _rebuild(
        "images",
        f"""id INTEGER NOT NULL CONSTRAINT pk_images PRIMARY KEY AUTOINCREMENT, root_id INTEGER NOT NULL,
            rel_path TEXT NOT NULL, size INTEGER NOT NULL, stamp INTEGER NOT NULL, status TEXT NOT NULL,
            loss_accepted BOOLEAN DEFAULT '0' NOT NULL, content_id INTEGER, picture_id INTEGER,
            added_at TEXT NOT NULL, declared_label TEXT, declared_split TEXT, generator TEXT, source TEXT,
            category TEXT, pair TEXT, fold TEXT, pair_scope TEXT, from_table INTEGER DEFAULT '0' NOT NULL,
            label TEXT, label_state TEXT DEFAULT 'unlabelled' NOT NULL, cluster_id INTEGER, group_id INTEGER,
            assigned TEXT, left_out TEXT,
            split TEXT GENERATED ALWAYS AS
                (CASE WHEN status = 'ok' AND label IS NOT NULL THEN assigned END) STORED,
            {_refers("images", "root_id", "roots")}, {_refers("images", "content_id", "contents")},
            {_refers("images", "picture_id")}""",
        f"""id, root_id, rel_path, size, stamp, status, status != 'ok', content_id, content_id, added_at,
            declared_label, declared_split, generator, source, category, pair, fold, NULL, {PAIR_AND_FOLD},
            label, label_state, cluster_id, group_id, side, left_out""",
        indexed=("content_id", "picture_id"),
    )
    op.execute("CREATE UNIQUE INDEX ix_images_path ON images (root_id, rel_path) WHERE status != 'replaced'")
    op.execute("CREATE INDEX ix_images_cluster_id ON images (cluster_id) WHERE cluster_id IS NOT NULL")
    op.execute("""CREATE INDEX ix_images_facets
                  ON images (split, label, generator, source, status, label_state, left_out, picture_id)""")


def _human_work() -> None:
    _rebuild(
        "decisions",
        f"""id INTEGER NOT NULL, picture_id INTEGER NOT NULL, image_id INTEGER NOT NULL,
            content_id INTEGER NOT NULL, reviewer TEXT NOT NULL, decision TEXT NOT NULL, undoes INTEGER,
            action TEXT NOT NULL, overrules TEXT, queue TEXT NOT NULL, second BOOLEAN NOT NULL, picked TEXT,
            cause TEXT, note TEXT, created_at TEXT NOT NULL, CONSTRAINT pk_decisions PRIMARY KEY (id),
            CONSTRAINT ck_decisions_decision
                CHECK (decision IN ('real', 'fake', 'cannot_tell', 'exclude', 'undo')),
            CONSTRAINT uq_decisions_undoes UNIQUE (undoes), {_refers("decisions", "picture_id")},
            {_refers("decisions", "image_id", "images")}, {_refers("decisions", "content_id", "contents")},
            {_refers("decisions", "undoes", "decisions")}""",
        """id, content_id, image_id, content_id, reviewer, decision, undoes, action, overrules, queue, second,
           picked, cause, note, created_at""",
        indexed=("picture_id", "image_id", "content_id", "action", "queue"),
    )
    _rebuild(
        "separations",
        f"""id INTEGER NOT NULL, action TEXT NOT NULL, picture_id INTEGER NOT NULL, part INTEGER,
            reviewer TEXT NOT NULL, note TEXT, created_at TEXT NOT NULL,
            CONSTRAINT pk_separations PRIMARY KEY (id), {_refers("separations", "picture_id")}""",
        indexed=("action", "picture_id"),
    )
    _rebuild(
        "claims",
        f"""picture_id INTEGER NOT NULL, tab TEXT NOT NULL, expires DOUBLE NOT NULL,
            CONSTRAINT pk_claims PRIMARY KEY (picture_id),
            {_refers("claims", "picture_id")} ON DELETE CASCADE""",
    )
    _rebuild(
        "skips",
        f"""picture_id INTEGER NOT NULL, reviewer TEXT NOT NULL, queue TEXT NOT NULL,
            CONSTRAINT pk_skips PRIMARY KEY (picture_id, reviewer, queue),
            {_refers("skips", "picture_id")} ON DELETE CASCADE""",
    )
    _rebuild(
        "selected",
        f"""selection_id INTEGER NOT NULL, picture_id INTEGER NOT NULL,
            CONSTRAINT pk_selected PRIMARY KEY (selection_id, picture_id),
            {_refers("selected", "selection_id", "selections")}, {_refers("selected", "picture_id")}""",
        indexed=("picture_id",),
    )


def _duplicates() -> None:
    op.rename_table("sketches", "thumbnails")
    _rebuild("thumbnails", _for_each_picture("thumbnails", "pixels BLOB NOT NULL"))
    _rebuild("compared", _for_each_picture("compared", "depth INTEGER NOT NULL"))
    _rebuild(
        "edges",
        f"""first_id INTEGER NOT NULL, second_id INTEGER NOT NULL, method TEXT NOT NULL,
            evidence JSON NOT NULL, CONSTRAINT pk_edges PRIMARY KEY (first_id, second_id),
            {_refers("edges", "first_id")}, {_refers("edges", "second_id")}""",
        indexed=("second_id",),
    )


def _scores() -> None:
    _rebuild(
        "lightness",
        _for_each_picture(
            "lightness", "face_found BOOLEAN NOT NULL, lightness DOUBLE, band INTEGER, face JSON"
        ),
    )
    for table, columns in {
        "model_images": "role TEXT NOT NULL, label TEXT NOT NULL, out_of_fold DOUBLE",
        "predictions": """probability DOUBLE NOT NULL, logit DOUBLE, unsure BOOLEAN NOT NULL,
                          unfamiliar BOOLEAN, out_of_fold DOUBLE, members JSON""",
    }.items():
        _rebuild(
            table,
            f"""model_id INTEGER NOT NULL, picture_id INTEGER NOT NULL, {columns},
                CONSTRAINT pk_{table} PRIMARY KEY (model_id, picture_id),
                {_refers(table, "model_id", "models")}, {_refers(table, "picture_id")}""",
            options="WITHOUT ROWID",
        )
    op.execute("CREATE INDEX ix_predictions_model_id_probability ON predictions (model_id, probability)")
    op.rename_table("trial_scores", "experiment_scores")
    _rebuild(
        "experiment_scores",
        f"""experiment TEXT NOT NULL, image_id INTEGER NOT NULL, probability DOUBLE NOT NULL,
            flagged BOOLEAN NOT NULL, flipped BOOLEAN NOT NULL,
            CONSTRAINT pk_experiment_scores PRIMARY KEY (experiment, image_id),
            {_refers("experiment_scores", "image_id", "images")} ON DELETE CASCADE""",
        indexed=("image_id",),
        options="WITHOUT ROWID",
    )


def _for_each_picture(table: str, columns: str) -> str:
    key = f"CONSTRAINT pk_{table} PRIMARY KEY (picture_id)"
    return f"picture_id INTEGER NOT NULL, {columns}, {key}, {_refers(table, 'picture_id')}"


def _refers(table: str, column: str, parent: str = "pictures") -> str:
    return f"CONSTRAINT fk_{table}_{column} FOREIGN KEY({column}) REFERENCES {parent} (id)"


def _rebuild(
    table: str, definition: str, values: str = "*", indexed: tuple[str, ...] = (), options: str = ""
) -> None:
    """Replace a table, fill it with `values` of the old one, and keep its counter of used ids."""
    op.execute(f"ALTER TABLE {table} RENAME TO format_0001")
    op.execute(f"CREATE TABLE {table} ({definition}) {options}")
    op.execute(f"UPDATE sqlite_sequence SET name = '{table}' WHERE name = 'format_0001'")
    op.execute(f"INSERT INTO {table} SELECT {values} FROM format_0001")
    op.execute("DROP TABLE format_0001")
    for column in indexed:
        op.execute(f"CREATE INDEX ix_{table}_{column} ON {table} ({column})")
