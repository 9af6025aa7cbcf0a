"""The sizes of instructions, for the CPUs that nothing disassembles."""

import pytest

from tests.lua import load

EXAMPLES = {
    "z80": """00 010000 08 1000 1800 220000 3A0000 3600 3E00 76 7E C20000 C30000 C9 CD0000 D300 DB00 E600 E9 F40000
        CB47 EDB0 ED430000 ED7B0000 DD210000 DD3400 FD360000 DD7000 FD7E00 DDE9 DDE5 FDCB0046 DD09""",
    "huc6280": """02 0300 0F0000 1200 200000 22 4302 4400 4C0000 5302 54 60 6400 73000000000000 7C0000 8000 830000
        93000000 8900 9C0000 A900 B90000 C2 D4 E600 EA F3000000000000 F4 FE0000""",
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_sizes(name):
    size = load(f"cpu.{name}")[1][b"size"]
    instructions = [bytes.fromhex(digits) for digits in EXAMPLES[name].split()]
    assert {code: size(code + b"\xff" * 7) for code in instructions} == {code: len(code) for code in instructions}
