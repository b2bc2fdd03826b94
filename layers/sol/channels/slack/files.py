"""Files to and from Slack. Their bytes travel apart from the Web API."""

from contextlib import suppress
from http import HTTPStatus

import httpx

from sol.channels.slack.api import Api, Refused
from sol.domain.errors import ChannelError, Unreachable

SECONDS = 60
_SLACK_HOSTS = (".slack.com", ".slack-gov.com")


async def download(api: Api, http: httpx.AsyncClient, file_id: str, limit: int) -> bytes | None:
    """None if Slack will not give it. The token goes to Slack's own hosts only, so not after a linked Drive file."""
    try:
        file = (await api.call("files.info", file=file_id))["file"]
        url = httpx.URL(file.text("url_private_download", 2000) or file.text("url_private", 2000))
    except (Refused, httpx.InvalidURL):
        return None
    if not _is_slacks(url, api):
        return None
    content = bytearray()
    try:
        async with http.stream("GET", url, headers={"authorization": f"Bearer {api.token}"}) as response:
            if response.is_server_error or response.status_code == HTTPStatus.TOO_MANY_REQUESTS:
                raise Unreachable
            # A refusal can be a login page with the status 200.
            is_page = response.headers.get("content-type", "").startswith("text/html")
            if not response.is_success or (is_page and "html" not in file.text("mimetype") + file.text("filetype")):
                return None
            async for chunk in response.aiter_bytes():
                content += chunk
                if len(content) > limit:
                    return None
    except httpx.HTTPError:
        raise Unreachable from None
    return bytes(content)


async def upload(api: Api, http: httpx.AsyncClient, name: str, content: bytes) -> str:
    """Store a file that nobody sees until it is shared. Returns its id."""
    place = await api.call("files.getUploadURLExternal", filename=name, length=len(content))
    try:
        (await http.post(place.text("upload_url", 4000), content=content)).raise_for_status()
    except httpx.HTTPError:
        raise Unreachable from None
    return place.text("file_id")


async def shared_at(api: Api, file_id: str, channel: str) -> str | None:
    """The `ts` of the message that shows a file. Slack makes that in the background, so it may not exist yet."""
    with suppress(ChannelError):
        shares = (await api.call("files.info", file=file_id))["file"]["shares"]
        for share in (*shares["public"].each(channel), *shares["private"].each(channel)):
            return share.text("ts")
    return None


def _is_slacks(url: httpx.URL, api: Api) -> bool:
    own = httpx.URL(api.client.base_url)
    is_api = (url.scheme, url.host, url.port) == (own.scheme, own.host, own.port)
    return is_api or (url.scheme == "https" and url.host.endswith(_SLACK_HOSTS))
