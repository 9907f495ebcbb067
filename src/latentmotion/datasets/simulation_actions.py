"""The simulated body, and its seven actions as key poses.

The body stands along y and faces z. A key pose lists the angles, in degrees, that differ from the stance.
"""

from collections.abc import Mapping

from latentmotion.motion.skeleton import END_SUFFIX, Joint, Skeleton

Pose = dict[str, float]


def body(height_cm: float) -> Skeleton:
    """Fifteen joints in the proportions of an adult."""
    joints = [Joint.euler("Hips", -1, (0, 0, 0), "YXZ", moves=True)]

    def limb(parent: int, links: Mapping[str, tuple[float, ...]], tip: tuple[float, ...]) -> None:
        for name, offset in links.items():
            joints.append(Joint.euler(name, parent, [height_cm * part for part in offset], "ZXY"))
            parent = len(joints) - 1
        joints.append(Joint(joints[-1].name + END_SUFFIX, parent, [height_cm * part for part in tip]))

    limb(
        0,
        {"Spine": (0, 0.06, 0), "Chest": (0, 0.11, 0), "Neck": (0, 0.14, 0), "Head": (0, 0.05, 0)},
        (0, 0.1, 0),
    )
    for side, x in (("Left", 1), ("Right", -1)):
        limb(3, {f"{side}Arm": (0.11 * x, -0.025, 0), f"{side}ForeArm": (0, -0.17, 0)}, (0, -0.2, 0))
    for side, x in (("Left", 1), ("Right", -1)):
        leg = {
            f"{side}UpLeg": (0.055 * x, -0.02, 0),
            f"{side}Leg": (0, -0.24, 0),
            f"{side}Foot": (0, -0.24, 0),
        }
        limb(0, leg, (0, -0.04, 0.1))
    return Skeleton(joints, up="y", unit="cm")


def _arm(side: str, forward: float, elbow: float = 0, outward: float = 0, twist: float = 0) -> Pose:
    mirror = 1 if side == "Left" else -1
    shoulder = {f"{side}Arm_rx": -forward, f"{side}Arm_rz": mirror * outward, f"{side}Arm_ry": mirror * twist}
    return shoulder | {f"{side}ForeArm_rx": -elbow}


def _leg(side: str, hip: float, knee: float, ankle: float = 0) -> Pose:
    return {f"{side}UpLeg_rx": -hip, f"{side}Leg_rx": knee, f"{side}Foot_rx": -ankle}


def _arms(forward: float, elbow: float = 0) -> Pose:
    return _arm("Left", forward, elbow) | _arm("Right", forward, elbow)


def _crouch(lean: float, back: float, knee: float) -> Pose:
    """Both feet stay flat, under the body."""
    legs = [
        _leg(side, lean + 0.62 * knee + 0.15 * lean, knee, 0.38 * knee - 0.15 * lean)
        for side in ("Left", "Right")
    ]
    return {"Hips_rx": lean, "Spine_rx": back, "Chest_rx": back, "Head_rx": -back} | legs[0] | legs[1]


def _step(front: str, back: str) -> list[Pose]:
    swing = _leg(front, 28, 55) | _leg(back, -2, 5)
    stride = _leg(front, 24, 4, -5) | _leg(back, -16, 14, 10) | _arm(front, -18) | _arm(back, 22, 20)
    return [swing, stride]


STANCE = _arm("Left", 0, 10, 6) | _arm("Right", 0, 10, 6)
_HAND_UP, _HAND_OUT = _arm("Right", 10, 110, 100, 90), _arm("Right", 10, 55, 110, 90)

# Each action: its usual seconds, and key poses evenly spaced after the stance.
ACTIONS: dict[str, tuple[float, list[Pose]]] = {
    "bend": (
        2.0,
        [_crouch(30, 10, 4) | _arms(35), _crouch(55, 20, 8) | _arms(80), _crouch(25, 8, 4) | _arms(25), {}],
    ),
    "squat": (
        2.0,
        [
            _crouch(15, 2, 55) | _arms(55),
            _crouch(28, 4, 105) | _arms(115),
            _crouch(12, 2, 45) | _arms(50),
            {},
        ],
    ),
    "lift": (
        2.4,
        [
            _crouch(25, 8, 45) | _arms(35, 10),
            _crouch(48, 14, 90) | _arms(80, 10),
            _crouch(20, 5, 45) | _arms(40, 45),
            _crouch(-3, 0, 0) | _arms(15, 85),
        ],
    ),
    "kick": (
        1.6,
        [
            _leg("Right", -18, 70) | _arm("Right", 25, 30, 15) | _arm("Left", -15, 10, 20),
            _leg("Right", 75, 12, -15)
            | _arm("Right", -30, 10, 25)
            | _arm("Left", 45, 40, 25)
            | {"Spine_rx": -12},
            _leg("Right", 35, 55) | _arm("Left", 15, 20, 12),
            {},
        ],
    ),
    "wave": (
        2.2,
        [
            _arm("Right", 20, 70, 40, 40),
            _HAND_UP,
            _HAND_OUT,
            _HAND_UP,
            _HAND_OUT,
            _arm("Right", 15, 55, 35, 30),
            {},
        ],
    ),
    "reach": (
        1.9,
        [
            _arm("Right", 45, 80, 8),
            _arm("Right", 140, 12, 8) | {"Head_rx": -22, "Chest_ry": 15, "Spine_rx": -5},
            _arm("Right", 65, 85, 8) | {"Head_rx": -6},
            _arm("Right", 12, 75, 6),
        ],
    ),
    "walk": (2.3, [*_step("Left", "Right"), *_step("Right", "Left")] * 2),
}
