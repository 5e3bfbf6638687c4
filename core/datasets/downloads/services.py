"""How Kaggle, Dataverse and COCO name their files, and how a user signs in.

Kaggle's client fetches only whole files, so it finds the credentials and `transfer` moves the bytes.
An environment variable can point each service at a mirror.
"""

import base64
import json
import os

from core.datasets.downloads.transfer import DownloadSession, Remote
from core.errors import FauxlensError

ADDRESSES = {
    "FAUXLENS_KAGGLE_URL": "https://www.kaggle.com",
    "FAUXLENS_DATAVERSE_URL": "https://dataverse.harvard.edu",
    "FAUXLENS_COCO_URL": "http://images.cocodataset.org",
}


def _address(variable: str) -> str:
    address = (os.environ.get(variable) or ADDRESSES[variable]).rstrip("/")
    if not address.startswith(("http://", "https://")):
        raise FauxlensError(f"{variable} must be an address that starts with https:// or http://.")
    return address


def coco(session: DownloadSession, name: str) -> Remote:
    return Remote(session, f"{_address('FAUXLENS_COCO_URL')}/zips/{name}")


def kaggle(session: DownloadSession, dataset: str) -> Remote:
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


def dataverse(session: DownloadSession, doi: str) -> dict[str, Remote]:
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
