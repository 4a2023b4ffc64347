"""`clearnav export`"""

from pathlib import Path

from clearnav.cli import POLICY_HELP, verb_parser


def main(arguments: list[str]) -> None:
    parser = verb_parser("export")
    parser.add_argument("policy", nargs="?", default="default", metavar="POLICY", help=POLICY_HELP)
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="the ONNX file to write")
    parser.add_argument("--half", action="store_true", help="round a run's weights to float16: half the size")
    options = parser.parse_args(arguments)

    from clearnav.learn.export import export

    difference = export(options.policy, options.out, options.half)
    if difference is None:
        print(f"wrote {options.out}: it keeps the contract, and holds no ClearNav network to compare it with")
    else:
        print(f"wrote {options.out}: its actions are within {difference:.1e} of the network's")
