"""MAVLink's transports and framing, and the frames' algebra."""

import math
import socket
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from clearnav.errors import InputError
from clearnav.frames import attitude_of, compose, heading_of, matrix_of, turned, yaw_quaternion
from clearnav_sim2real.autopilot import Autopilot
from clearnav_sim2real.dialects import PX4
from clearnav_sim2real.link import Link, flipped, mav
from tests.hil_bench import decoded, encoded
from tests.support import rngs


class Wire:
    def __init__(self):
        self.chunks, self.written = [], []
        self.write = self.written.append

    def read(self):
        return self.chunks.pop(0) if self.chunks else b""


def numbered(number, version=2):
    return bytes(mav.MAVLink_system_time_message(7, number).pack(mav.MAVLink(None, 1, 1), force_mavlink1=version == 1))


@given(st.lists(st.tuples(st.binary(max_size=40), st.integers(0, 18), st.sampled_from([1, 2]))), st.integers(1, 300))
def test_garbage_and_cut_packets_cost_no_whole_packet(spoilers, size):
    data = b"".join(junk + numbered(2**31)[:cut] + numbered(i, kind) for i, (junk, cut, kind) in enumerate(spoilers))
    data += bytes(300)
    link, heard = Link(wire := Wire(), 1, 191), []
    for at in range(0, len(data), size):
        wire.chunks.append(data[at : at + size])
        heard += link.receive()
    assert [message.time_boot_ms for message in heard] == list(range(len(spoilers)))
    assert len(link._unread) < 300


@pytest.mark.parametrize(("listens", "calls"), [("udpin", "udpout"), ("udp", "udpout"), ("tcpin", "tcp")])
def test_listeners_bind_loopback_and_answer_who_calls(listens, calls):
    with closing(Link(f"{listens}:0", 1, 1)) as server:
        host, port = server.port.stream.getsockname()
        with closing(Link(f"{calls}://{host}:{port}", 1, 191)) as client:
            for sender, receiver in ((client, server), (server, client)):
                sender.mav.system_time_send(1, 2)
                while not (heard := receiver.receive()):
                    assert receiver.wait(30)
                assert heard[0].time_boot_ms == 2 and heard[0].get_msgbuf()[0] == 0xFD
    assert host == "127.0.0.1"


def test_a_tcp_link_that_closes_is_an_error():
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        closing(Link(f"tcp:{server.getsockname()[1]}", 1, 1)) as link,
    ):
        server.accept()[0].close()
        link.wait(30)
        with pytest.raises(ConnectionError):
            link.receive()


@pytest.mark.parametrize("url", ["", "flight.tlog", "px4.elf", "udp:99999", "udpin:", "http://a:1", "/no/such:57600"])
def test_a_bad_link_is_named(url):
    with pytest.raises(InputError, match=r"is no link|cannot open /no/such"):
        Link(url, 1, 191)


@given(st.integers(-(2**31), 2**31 - 1))
def test_px4s_integer_parameters_are_read_as_raw_bytes(value):
    packet = bytearray(encoded(mav.MAVLink_param_value_message(b"A", 0, mav.MAV_PARAM_TYPE_INT32, 1, 0)))
    packet[10:14] = value.to_bytes(4, "little", signed=True)
    packet[-2:] = mav.x25crc(packet[1:-2] + bytes([mav.MAVLink_param_value_message.crc_extra])).crc.to_bytes(
        2, "little"
    )
    assert PX4.decode(decoded(packet)) == value


def test_setpoints_are_north_east_down_with_zero_for_a_hover():
    autopilot = Autopilot(Link(wire := Wire(), 1, 191), 1, False, print)
    autopilot.send_acceleration(np.array([1, 2, 12.81]), math.pi / 2)
    autopilot.send_attitude(np.array([9.81, 0, 9.81]), 0, 0.3)
    first, second = map(decoded, wire.written)
    assert (first.type_mask, first.coordinate_frame, second.type_mask) == (2111, 1, 7)
    assert [first.afx, first.afy, first.afz, first.yaw] == pytest.approx([1, -2, -3, -math.pi / 2])
    assert [*second.q, second.thrust] == pytest.approx([0.92388, 0, -0.38268, 0, 0.3 * 2**0.5], abs=1e-4)
    for send in (autopilot.send_acceleration, autopilot.send_position, lambda *x: autopilot.send_attitude(*x, 0.3)):
        with pytest.raises(ValueError, match="not finite"):
            send(np.array([0, 0, math.nan]), 0)
    assert len(wire.written) == 2


@given(rngs)
def test_the_quaternions_agree_with_scipy(rng):
    a, b = Rotation.random(2, random_state=rng)
    first, second, yaw = np.roll(a.as_quat(), 1), np.roll(b.as_quat(), 1), rng.uniform(-3, 3)
    assert matrix_of(compose(first, second)) == pytest.approx((a * b).as_matrix())
    assert heading_of(first) == pytest.approx(a.as_euler("ZYX")[0])
    assert turned(first[1:], yaw) == pytest.approx(matrix_of(yaw_quaternion(yaw)) @ first[1:])
    assert matrix_of(flipped(first)) @ flipped(second[1:]) == pytest.approx(flipped(a.apply(second[1:])))
    thrust = rng.uniform((-5, -5, 1), (5, 5, 9))
    axes = matrix_of(attitude_of(thrust, yaw))
    assert axes[:, 2] == pytest.approx(thrust / np.linalg.norm(thrust))
    assert turned(axes[:, 1], -yaw)[0] == pytest.approx(0, abs=1e-9) and turned(axes[:, 0], -yaw)[0] > 0
