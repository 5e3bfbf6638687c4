"""A Hugging Face data set's files, listed and requested by huggingface_hub.

The library supplies the address and the token, and waits as long as the `RateLimit` header asks. Its
`hf_hub_download` is not used, because that reads no byte range and deletes an unfinished file.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import huggingface_hub
from huggingface_hub import errors
from huggingface_hub.utils import build_hf_headers, http_stream_backoff, httpx  # type: ignore[attr-defined]

from core.datasets.downloads.transfer import TIMEOUT_SECONDS, DownloadSession, Remote, TransientError
from core.errors import FauxlensError


class HubFile(Remote):
    @contextmanager
    def _get(self, ranged: dict[str, str]) -> Iterator[Any]:
        """Every request follows a new redirect, since the Hub signs a link for the range that was asked."""
        headers = build_hf_headers(library_name="fauxlens") | {"Accept-Encoding": "identity"} | ranged
        try:
            with http_stream_backoff(
                "GET", self.url, headers=headers, timeout=TIMEOUT_SECONDS, retry_on_exceptions=()
            ) as response:
                yield response
        except httpx.RequestError as error:
            raise TransientError(type(error).__name__) from None
        except errors.HfHubHTTPError as error:  # its message would show the signed link
            raise FauxlensError(
                f"{self.address} keeps failing (status {error.response.status_code}). Run the command "
                "again later: it resumes where it stopped."
            ) from None


def dataset_files(session: DownloadSession, repository: str) -> dict[str, Remote]:
    """The data set's files, by path."""
    hub = huggingface_hub.HfApi()
    advice = f"Accept any terms on the page of {repository}, and sign in with `hf auth login`."
    try:
        listing = list(hub.list_repo_tree(repository, recursive=True, repo_type="dataset"))
    except errors.HfHubHTTPError as error:
        status = error.response.status_code
        remedy = advice if status in (401, 403, 404) else "Try again later."
        raise FauxlensError(f"Hugging Face did not list {repository} (status {status}). {remedy}") from None
    except (errors.HTTPError, OSError, ValueError) as error:  # type: ignore[attr-defined]
        raise FauxlensError(
            f"Hugging Face did not list {repository} ({type(error).__name__}). Check the connection, "
            "and HF_ENDPOINT and HF_HUB_OFFLINE if they are set."
        ) from None
    return {
        file.path: HubFile(
            session,
            huggingface_hub.hf_hub_url(repository, file.path, repo_type="dataset"),
            file.size,
            f"sha256:{file.lfs.sha256}" if file.lfs else f"git:{file.blob_id}",
            advice=advice,
        )
        for file in listing
        if isinstance(file, huggingface_hub.RepoFile)
    }
