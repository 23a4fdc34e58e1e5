import shutil
import subprocess
import sys

from support import REPOSITORY, findings

import contracts_pipeline as cp


def test_the_known_faults_of_the_flights_are_found_and_no_others(tmp_path):
    folder = shutil.copytree(REPOSITORY / "examples/flights", tmp_path / "flights", ignore=lambda *_: ["data"])
    subprocess.run([sys.executable, folder / "copy_data.py"], check=True)
    reports = {contract.name: cp.validate(contract) for contract in cp.load_all(folder)}
    assert reports["flights"].rows == 336_776
    assert {name: findings(report) for name, report in reports.items()} == {
        "airlines": {},
        "airports": {},
        "planes": {},
        "flights": {
            "not_null:dep_time": 8_255,
            "not_null:tailnum": 2_512,
            "references:dest": 7_602,
            "references:tailnum": 50_094,
        },
    }
