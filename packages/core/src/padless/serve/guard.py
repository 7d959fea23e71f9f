"""Keep other sites' pages away from a server that holds a user's texts.

Any page that the user has open can make the browser send requests to this machine.
"""

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_OWN_NAMES = ("127.0.0.1", "localhost", "[::1]")
_HEADERS = {
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def guarded(app: ASGIApp) -> ASGIApp:
    """An app that answers only its own page, and scripts on this machine."""

    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        refusal = scope["type"] == "http" and _refusal(Headers(scope=scope), scope["path"])
        handler = JSONResponse({"detail": refusal}, 403) if refusal else app
        await handler(scope, receive, send_with_headers)

    return guard


def _refusal(headers: Headers, path: str) -> str | None:
    host = headers.get("host", "").lower()
    # A site can point its own name at 127.0.0.1. Any port will do, as an SSH tunnel may change it.
    if host not in _OWN_NAMES and host.rpartition(":")[0] not in _OWN_NAMES:
        return "This page answers only at 127.0.0.1 or localhost. Use the address that was printed."
    is_link = path == "/" and headers.get("sec-fetch-dest") == "document"
    is_own_site = headers.get("sec-fetch-site", "none") in ("none", "same-origin")
    if headers.get("origin", f"http://{host}") != f"http://{host}" or not (is_own_site or is_link):
        return "Another site's page sent this request. Open the address that was printed."
    return None
