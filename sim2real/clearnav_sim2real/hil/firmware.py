"""Real firmware round the rig: PX4 by MAVLink's HIL messages, and ArduCopter by its JSON link."""

import json
import math
import select
import socket
import struct
import time
from typing import Any

import numpy as np

from clearnav.errors import InputError
from clearnav.frames import matrix_of
from clearnav.vehicle import Vehicle
from clearnav_sim2real.dialects import ARDUCOPTER, PX4
from clearnav_sim2real.hil.rig import BEAT, Rig
from clearnav_sim2real.link import Link, Server, flipped, listen, mav

PX4_PORT, PX4_MAVLINK = 4560, "udpin:{host}:14540"
ARDUPILOT_PORT, ARDUPILOT_MAVLINK = 9002, 5760
STARTING, HUNG = 120.0, 20.0
"""How long to wait for firmware to start, and for firmware that has started to answer, s."""
LATITUDE, LONGITUDE, ALTITUDE, FIELD_NED = 47.397742, 8.545594, 488.0, (0.2155, 0.0128, 0.4327)
"""PX4's usual simulated home, and the Earth's field there in gauss."""
METRES_PER_DEGREE = 6_371_000 * math.pi / 180
_IMU, _MAG_AND_BARO = 0x3F, 0x1C0 | 0x1A00
_NOISE = np.array([0.05] * 3 + [0.003] * 3 + [0.002] * 3 + [0.01])
"""Of acceleration, rate, field and pressure. PX4 takes a sensor without any for stuck."""
_SERVOS, _SERVO_MAGIC = struct.Struct("<HHI4H"), (18458, 29569)


def _authority(vehicle: Vehicle, share: float) -> np.ndarray:
    """Angular acceleration about each axis when every rotor's thrust changes by this share of its greatest."""
    return np.abs(vehicle.allocation[1:]).sum(1) * vehicle.max_thrust * share / vehicle.inertia


class Px4Sensors:
    """What SITL and a board have in common."""

    dialect, rate_hz, hover_height = PX4, 200, 4.0
    link: Link
    _feed: Link

    def __init__(self, vehicle: Vehicle, gps: bool) -> None:
        self.rig, self._gps, self._rng = Rig(vehicle, self.rate_hz), gps, np.random.default_rng(0)
        self._motors: list[float] | None = None
        roll, pitch, yaw = vehicle.rate_gain / _authority(vehicle, math.sqrt(0.5)) * (1, 1, math.sqrt(0.5))
        self.parameters = {"THR_MDL_FAC": 1, "MPC_THR_HOVER": vehicle.hover_thrust, "COM_RC_IN_MODE": 1}
        """That make it fly this vehicle as its file says."""
        self.parameters["MC_YAW_TQ_CUTOFF"] = 0
        for axis, gain, most in zip(("ROLL", "PITCH", "YAW"), (roll, pitch, yaw), vehicle.max_rate, strict=True):
            self.parameters |= {f"MC_{axis}_P": vehicle.yaw_gain if axis == "YAW" else vehicle.tilt_gain}
            self.parameters |= {f"MC_{axis}RATE_P": gain, f"MC_{axis}RATE_MAX": math.degrees(most)}
            self.parameters |= {f"MC_{axis}RATE_I": gain * vehicle.rate_integral / vehicle.rate_gain}
            self.parameters |= {f"MC_{axis}RATE_D": gain * vehicle.motor_lag / 2 * (axis != "YAW")}
        for i, rotor in enumerate(vehicle.rotors):
            turn = -vehicle.torque_per_thrust if rotor.clockwise else vehicle.torque_per_thrust
            self.parameters |= {f"CA_ROTOR{i}_PX": rotor.x, f"CA_ROTOR{i}_PY": -rotor.y, f"CA_ROTOR{i}_KM": turn}
        if not gps:
            self.parameters |= {"EKF2_GPS_CTRL": 0, "EKF2_EV_CTRL": 15, "EKF2_HGT_REF": 3}

    def _sense(self) -> None:
        rig, out, micros = self.rig, self._feed.mav, round(self.rig.time * 1e6)
        north, east, down = flipped(rig.pos_w).tolist()
        quaternion, vel, rate = flipped(rig.quat_w), flipped(rig.vel_w), flipped(rig.rate_b)
        if self._gps and rig.steps % (self.rate_hz // 10) == 0:
            latitude = LATITUDE + north / METRES_PER_DEGREE
            longitude = LONGITUDE + east / METRES_PER_DEGREE / math.cos(math.radians(LATITUDE))
            place = round(latitude * 1e7), round(longitude * 1e7), round((ALTITUDE - down) * 1000)
            speeds = (round(100 * each) for each in (math.hypot(*vel[:2]), *vel))
            out.hil_gps_send(micros, 3, *place, 30, 40, *speeds, 65535, 12)
        elif not self._gps and rig.steps % (self.rate_hz // 25) == 0:
            frame, unknown, kind = mav.MAV_FRAME_LOCAL_NED, [math.nan] * 21, mav.MAV_ESTIMATOR_TYPE_VISION
            out.odometry_send(
                micros, frame, frame, north, east, down, quaternion, *vel, *rate, unknown, unknown, 0, kind
            )
        pressure = 1013.25 * (1 - 2.25577e-5 * (ALTITUDE - down)) ** 5.25588
        truth = [*flipped(rig.felt_b), *rate, *(FIELD_NED @ matrix_of(quaternion)), pressure]
        fields = _IMU | _MAG_AND_BARO * (rig.steps % 4 == 0)
        out.hil_sensor_send(micros, *(truth + _NOISE * self._rng.standard_normal(10)), 0, ALTITUDE - down, 20, fields)

    def _take_motors(self, messages: list[Any]) -> bool:
        controls = [each for each in messages if each.get_type() == "HIL_ACTUATOR_CONTROLS"]
        if controls:
            armed = controls[-1].mode & mav.MAV_MODE_FLAG_SAFETY_ARMED
            self._motors = np.nan_to_num(controls[-1].controls[:4]).tolist() if armed else None
        return bool(controls)

    def close(self) -> None:
        self._feed.close()
        self.link.close()


class Px4Sitl(Px4Sensors):
    """It connects to our TCP port, and our sensor messages are its clock."""

    real_time = False

    def __init__(self, vehicle: Vehicle, host: str, connect: str | None, gps: bool = True) -> None:
        super().__init__(vehicle, gps)
        self.link = Link(connect or PX4_MAVLINK.format(host=host), 255, mav.MAV_COMP_ID_MISSIONPLANNER)
        self._feed = Link(Server(host, PX4_PORT), 1, 200)
        self.waits_for = f"PX4 SITL to connect to TCP {host}:{PX4_PORT}"
        self._missed, self._running, self._reported = 0, False, math.inf

    def step(self) -> list[Any]:
        """One beat, and the autopilot's messages in it."""
        if not self.rig.steps and not self._feed.wait(STARTING):
            raise InputError(f"waited {STARTING:.0f} s in vain for {self.waits_for}")
        for _ in range(round(BEAT * self.rate_hz)):
            self.rig.run_motors(self._motors)
            self._sense()
            # It answers only once it has booted, and leaves one out now and then.
            patience = 0.5 if self._running else 0.02
            while not (answered := self._take_motors(self._feed.receive())) and self._feed.wait(patience):
                pass
            self._running, self._missed = self._running or answered, 0 if answered else self._missed + 1
            if self._missed * patience > HUNG:
                raise InputError("PX4 sends no motor outputs: start it with a quadrotor airframe, such as 10016")
        return self._catch_up()

    def _catch_up(self) -> list[Any]:
        """Its MAVLink threads are not in lockstep. A PING's answer shows that they have read all that came before."""
        messages, number = self.link.receive(), self.rig.steps
        if self._reported < math.inf:
            self.link.mav.ping_send(0, number, 0, 0)
        answered = self._reported == math.inf
        unread = messages
        while True:
            for each in unread:
                if each.get_type() == "ATTITUDE_QUATERNION":
                    self._reported = self.rig.time
                answered = answered or (each.get_type() == "PING" and each.seq == number)
            if (answered and not 0.05 < self.rig.time - self._reported < 0.1) or not self.link.wait(0.2):
                return [each for each in messages if each.get_type() != "PING"]
            unread = self.link.receive()
            messages = messages + unread


class Px4Board(Px4Sensors):
    """A flight controller with SYS_HITL = 1, which keeps its own time. One link carries everything."""

    real_time = True

    def __init__(self, vehicle: Vehicle, url: str, gps: bool = True) -> None:
        super().__init__(vehicle, gps)
        self.link = self._feed = Link(url, 255, mav.MAV_COMP_ID_MISSIONPLANNER)
        self.waits_for, self._in_hil = f"a PX4 board on {url}", False

    def step(self) -> list[Any]:
        messages = self.link.receive()
        for each in messages:
            if each.get_type() == "HEARTBEAT" and each.autopilot == PX4.autopilot:
                self._in_hil = bool(each.base_mode & mav.MAV_MODE_FLAG_HIL_ENABLED)
        self._take_motors(messages)
        for _ in range(round(BEAT * self.rate_hz)):
            self.rig.run_motors(self._motors)
            if self._in_hil:
                self._sense()
        return [each for each in messages if each.get_type() != "HIL_ACTUATOR_CONTROLS"]


class ArduCopterSitl:
    """It sends its motor outputs to our UDP port, and waits for the state that they lead to."""

    dialect, rate_hz, hover_height, real_time = ARDUCOPTER, 800, 4.0, False
    SPIN_MIN, SPIN_MAX = 0.15, 0.95

    def __init__(self, vehicle: Vehicle, host: str, connect: str | None) -> None:
        self.rig, self._socket = Rig(vehicle, self.rate_hz), listen(host, ARDUPILOT_PORT, socket.SOCK_DGRAM)
        self._url = connect or f"tcp:{ARDUPILOT_MAVLINK}"
        self.waits_for = f"ArduCopter SITL on {self._url}, with its JSON link to UDP {host}:{ARDUPILOT_PORT}"
        self._link: Link | None = None
        self._frame, self._reply = -1, b""
        low, high = self.SPIN_MIN, self.SPIN_MAX
        span = high**2 - low**2
        self.parameters = {"FRAME_CLASS": 1, "FRAME_TYPE": 1, "MOT_SPIN_MIN": low, "MOT_SPIN_MAX": high}
        self.parameters |= {"MOT_THST_EXPO": (high - low) / (high + low), "MOT_BAT_VOLT_MAX": 0, "MOT_BAT_VOLT_MIN": 0}
        self.parameters |= {"MOT_THST_HOVER": (hover := (vehicle.hover_thrust - low**2) / span)}
        self.parameters |= {"PSC_ACCZ_P": hover, "PSC_ACCZ_I": 2 * hover}
        # Its default filter of the yaw rate's error, at 2.5 Hz, would make a loop as quick as this ring.
        self.parameters |= {"ATC_RAT_YAW_FLTE": 0, "PILOT_Y_RATE": 90}
        gains = vehicle.rate_gain / _authority(vehicle, span / 2)
        for axis, gain in zip(("RLL", "PIT", "YAW"), gains, strict=True):
            self.parameters |= {f"ATC_ANG_{axis}_P": vehicle.yaw_gain if axis == "YAW" else vehicle.tilt_gain}
            self.parameters |= {f"ATC_RAT_{axis}_P": gain, f"ATC_RAT_{axis}_I": gain / (10 if axis == "YAW" else 1)}
            self.parameters |= {f"ATC_RAT_{axis}_D": gain * vehicle.motor_lag / 2 * (axis != "YAW")}

    @property
    def link(self) -> Link:
        deadline = time.monotonic() + STARTING
        while not self._link:
            try:
                self._link = Link(self._url, 255, mav.MAV_COMP_ID_MISSIONPLANNER)
            except InputError as error:
                if not isinstance(error.__cause__, ConnectionRefusedError) or time.monotonic() > deadline:
                    raise
                time.sleep(0.2)
        return self._link

    def step(self) -> list[Any]:
        link, rig = self.link, self.rig
        until = rig.steps + round(BEAT * self.rate_hz)
        while rig.steps < until:
            if not select.select([self._socket], [], [], HUNG if rig.steps else STARTING)[0]:
                raise InputError(f"waited in vain for {self.waits_for}: start it with --model JSON")
            packet, sender = self._socket.recvfrom(256)
            magic, _, frame, *widths = _SERVOS.unpack_from(packet.ljust(_SERVOS.size))
            if magic not in _SERVO_MAGIC:
                continue
            if frame != self._frame:  # else it did not get the last answer
                self._frame = frame
                rig.run_motors([(width - 1000) / 1000 for width in widths] if max(widths) > 1000 else None)
                imu = {"gyro": flipped(rig.rate_b).tolist(), "accel_body": flipped(rig.felt_b).tolist()}
                state = {"position": rig.pos_w, "quaternion": rig.quat_w, "velocity": rig.vel_w}
                reply = {"timestamp": rig.time, "imu": imu} | {key: flipped(v).tolist() for key, v in state.items()}
                self._reply = f"\n{json.dumps(reply, separators=(',', ':'))}\n".encode()
            self._socket.sendto(self._reply, sender)
        return link.receive()

    def close(self) -> None:
        self._socket.close()
        if self._link:
            self._link.close()
