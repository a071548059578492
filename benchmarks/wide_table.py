"""The cost of `protocol-audit check` on a wide table, such as one of genes, in plain runs of the script.

It exits 1 if four times the columns cost more than five times the CPU time.
"""

import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
from check_leak_cases import cpu_seconds

SCRIPT = """\
import pandas as pd
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import train_test_split

genes = pd.read_csv("genes.csv").dropna()
for name in genes.columns[:-1:10]:
    genes[name] = genes[name].abs()
X_train, X_test, y_train, y_test = train_test_split(genes.drop(columns="ill"), genes["ill"], random_state=0)
print("accuracy", RidgeClassifier().fit(X_train, y_train).score(X_test, y_test))
"""


def measure(columns):
    rng = np.random.default_rng(0)
    genes = pd.DataFrame(rng.normal(size=(100, columns)).round(3)).add_prefix("g")
    genes.assign(ill=rng.integers(2, size=100)).to_csv("genes.csv", index=False)
    plain, checked = cpu_seconds("script.py"), cpu_seconds("-m", "protocol_audit", "check", "script.py")
    print(f"{columns:,} columns: {checked:.1f} s of CPU time, or {checked / plain:.1f} plain runs")
    return checked


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        Path("script.py").write_text(SCRIPT)
        narrow, wide = measure(1250), measure(5000)
    sys.exit(wide > 5 * narrow)
