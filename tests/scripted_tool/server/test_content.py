"""Attachments reach the gateway's client."""

import pytest

from tests.support.gateway_kit import serving, talk
from tests.support.mcp_kit import VERSIONS
from tests.support.pictures import BASE64, camera


@pytest.mark.parametrize("protocol", VERSIONS)
def test_each_file_has_a_block_of_its_kind(protocol):
    script = "shot; printf 'OggS\\0' > b.ogg; echo 1 > 'c #.csv'; attach /tmp/files/* b.ogg c*; exit 1"
    with serving("http", camera().build()) as url:
        result = talk(url, lambda client: client.call_tool("shop", {"commands": script}), protocol)
    text, image, audio, other = result.content
    assert result.is_error and "[attached] c #.csv (text/csv, 2 bytes)" in text.text
    assert (image.type, image.mime_type, image.data) == ("image", "image/png", BASE64)
    assert (audio.type, audio.mime_type) == ("audio", "audio/ogg")
    assert (other.resource.uri, other.resource.blob) == ("attachment:///c%20%23.csv", "MQo=")
