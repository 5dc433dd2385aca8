"""What the driver and the simulated camera say, against ONVIF's own schemas."""

from datetime import UTC, datetime
from functools import cache
from pathlib import Path

import onvif
import pytest
from lxml import etree

import slewbench
from slewbench.emulator.onvif import date_and_time
from slewbench.hw.protocols import onvif_codec as codec
from slewbench.hw.protocols.messages import Message, message_of
from slewbench.hw.protocols.onvif_codec import OnvifOptions, node
from slewbench.hw.protocols.onvif_setup import find_stream
from slewbench.hw.settings.rig import CameraSettings
from slewbench.sim.devices.onvif_services import Description

WSDL = Path(onvif.__file__).with_name("wsdl")
FILES = {"tds": "devicemgmt.wsdl", "trt": "media.wsdl", "tptz": "ptz.wsdl"}
XSD = "{http://www.w3.org/2001/XMLSchema}"


@cache
def schema(namespace):
    (path,) = (WSDL / FILES[prefix] for prefix in FILES if codec.NAMESPACES[prefix] == namespace)
    types = etree.tostring(etree.parse(path).find(f".//{XSD}schema"))
    return etree.XMLSchema(etree.fromstring(types, base_url=str(path)))


def checked(envelope):
    """The name of a valid message."""
    content = etree.fromstring(envelope).find("{*}Body/*")
    name = etree.QName(content)
    schema(name.namespace).assertValid(content)
    return name.localname


def test_a_message_out_of_order_is_invalid():
    arguments = codec.nodes("tptz", PanTilt=True, ProfileToken="main")
    with pytest.raises(etree.DocumentInvalid):
        checked(codec.envelope(node("tptz:Stop", *arguments)))


@pytest.mark.parametrize("move", codec.MOVES)
def test_every_message_of_a_run_is_valid(move, tmp_path):
    head = {"protocol": "onvif", "options": {"moves": [move]}}
    keys = {"rig.turntable": head, "rig.camera.max_zoom": 10, "duration_s": 1.5}
    slewbench.run(
        "figure-eight", tracker="ideal", overrides=keys, out=tmp_path / "run", report=False
    )
    rows = (tmp_path / "run/serial.csv").read_text().splitlines()[1:]
    names = {checked(message_of(bytes.fromhex(row.split(",")[2])).body) for row in rows}
    assert names >= {codec.MOVES[move].operation, "Stop", "GetStatusResponse"}


@pytest.mark.parametrize("has_zoom", [False, True])
def test_the_cameras_description_is_valid(has_zoom):
    camera = Description(CameraSettings(), OnvifOptions(), [(-1.0, 1.0)] * 2, [10.0] * 2, has_zoom)
    for name, children in camera.responses().items():
        checked(codec.envelope(node(f"{name}Response", *children)))
    checked(codec.envelope(date_and_time(datetime.now(UTC))))


def test_the_way_to_the_stream_and_the_presets_are_valid(cable):
    camera = cable(protocol="onvif")

    def answer(content):
        checked(asked := codec.envelope(content))
        checked(body := message_of(camera.say(bytes(Message(1, "", asked)))).body)
        return codec.reply_of("200", body)

    for operation in "SetPreset", "GetPresets", "SetHomePosition", "GotoHomePosition":
        answer(node(f"tptz:{operation}", node("tptz:ProfileToken", "main")))
    questions = find_stream(OnvifOptions())
    call = next(questions)
    while call.content.tag != "trt:GetStreamUri":
        call = questions.send(answer(call.content))
    answer(call.content)
