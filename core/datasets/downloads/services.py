"""How each service names its files, and how a user signs in to it.

The services' own clients find credentials and listings. They fetch only whole files, so the bytes come
through `transfer`. An environment variable can point each service at a mirror.
"""

import base64
import json
import os
from urllib.parse import quote

from core.datasets.downloads.transfer import Remote, Session
from core.errors import FauxlensError

ADDRESSES = {
    "FAUXLENS_KAGGLE_URL": "https://www.kaggle.com",
    "FAUXLENS_DATAVERSE_URL": "https://dataverse.harvard.edu",
    "FAUXLENS_COCO_URL": "http://images.cocodataset.org",
    "HF_ENDPOINT": "https://huggingface.co",
}


def _address(variable: str) -> str:
    address = (os.environ.get(variable) or ADDRESSES[variable]).rstrip("/")
    if not address.startswith(("http://", "https://")):
        raise FauxlensError(f"{variable} must be an address that starts with https:// or http://.")
    return address


def coco(session: Session, name: str) -> Remote:
    return Remote(session, f"{_address('FAUXLENS_COCO_URL')}/zips/{name}")


def kaggle(session: Session, dataset: str) -> Remote:
    """A Kaggle data set's zip archive. A public one needs no credentials."""
    from kagglehub.config import get_kaggle_credentials

    try:
        found = get_kaggle_credentials()
    except ValueError as error:
        raise FauxlensError(f"{error}; mend or remove it.") from None
    credentials = {}
    if found and found.api_key:
        credentials["Authorization"] = f"Bearer {found.api_key}"
    elif found:
        credentials["Authorization"] = (
            "Basic " + base64.b64encode(f"{found.username}:{found.key}".encode()).decode()
        )
    url = f"{_address('FAUXLENS_KAGGLE_URL')}/api/v1/datasets/download/{dataset}"
    advice = "Make a token in your Kaggle settings and set KAGGLE_API_TOKEN to it."
    return Remote(session, url, credentials=credentials, advice=advice)


def hugging_face(session: Session, repository: str) -> dict[str, Remote]:
    """A Hugging Face data set's files, by path."""
    from huggingface_hub import HfApi, RepoFile, errors, get_token

    endpoint, token = _address("HF_ENDPOINT"), get_token()
    advice = f"Accept any terms on the page of {repository}, and sign in with `hf auth login`."
    try:
        listing = list(HfApi(endpoint).list_repo_tree(repository, recursive=True, repo_type="dataset"))
    except errors.HfHubHTTPError as error:
        status = error.response.status_code
        remedy = advice if status in (401, 403, 404) else "Try again later."
        raise FauxlensError(f"Hugging Face did not list {repository} (status {status}). {remedy}") from None
    except (errors.HTTPError, OSError, ValueError) as error:  # type: ignore[attr-defined]
        raise FauxlensError(
            f"Hugging Face did not list {repository} ({type(error).__name__}). Check the connection."
        ) from None
    return {
        file.path: Remote(
            session,
            f"{endpoint}/datasets/{repository}/resolve/main/{quote(file.path)}",
            file.size,
            f"sha256:{file.lfs.sha256}" if file.lfs else f"git:{file.blob_id}",
            {"Authorization": f"Bearer {token}"} if token else {},
            advice,
        )
        for file in listing
        if isinstance(file, RepoFile)
    }


def dataverse(session: Session, doi: str) -> dict[str, Remote]:
    """A Dataverse data set's files as they were uploaded, by name."""
    api = f"{_address('FAUXLENS_DATAVERSE_URL')}/api"
    listing = Remote(session, f"{api}/datasets/:persistentId/versions/:latest?persistentId={doi}")
    files = {}
    try:
        for entry in json.loads(listing.whole().read_bytes())["data"]["files"]:
            file = entry["dataFile"]
            # A table is listed with the name and size of a tab-separated copy, but the original's checksum.
            table = "originalFileFormat" in file
            url = f"{api}/access/datafile/{file['id']}" + "?format=original" * table
            checksum = f"{file['checksum']['type'].lower().replace('-', '')}:{file['checksum']['value']}"
            size = None if table else int(file["filesize"])
            files[file.get("originalFileName", file["filename"])] = Remote(session, url, size, checksum)
    except (ValueError, LookupError, TypeError):
        raise FauxlensError(f"{listing.address} sent no list of the files of {doi}; try later.") from None
    return files
