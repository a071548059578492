"""Writes the synthetic tables beside this file. They describe no real loans or patients."""

from pathlib import Path

import arff
import numpy as np
import pandas as pd

HERE = Path(__file__).parent
random = np.random.RandomState(0)


def loans(n=300):
    income, term = random.lognormal(3.6, 0.4, n), random.choice([12, 24, 48], n)
    purpose = random.choice(["car", "home", "study"], n)
    risk = 1.5 * (3.6 - np.log(income)) / 0.4 + (term == 48) + (purpose == "car") + random.logistic(size=n)
    return pd.DataFrame(
        {
            "loan_id": np.arange(1, n + 1),
            "income": np.where(random.rand(n) < 0.05, np.nan, income.round(1)),
            "term": term,
            "purpose": purpose,
            "branch": random.choice([101, 205, 340], n),
            "defaulted": np.where(risk > 1, "yes", "no"),
        }
    )


def visits(patients=60, each=3):
    patient = np.repeat(np.arange(1, patients + 1), each)
    frailty = random.normal(size=patients)[patient - 1]
    marker = (frailty + random.normal(scale=0.6, size=len(patient))).round(2)
    ward = random.choice(["east", "west"], len(patient))
    outcome = np.where(frailty + random.normal(scale=0.7, size=len(patient)) > 0, "worse", "better")
    return {
        "relation": "visits",
        "attributes": [
            ("patient", "INTEGER"),
            ("marker", "REAL"),
            ("ward", ["east", "west"]),
            ("outcome", ["better", "worse"]),
        ],
        "data": list(zip(patient.tolist(), marker.tolist(), ward.tolist(), outcome.tolist(), strict=True)),
    }


def biopsies(patients=40, each=3, genes=150):
    """Relapse shifts the first five genes a little. The rest only tell one patient from another."""
    patient = np.repeat(np.arange(patients), each)
    relapse = (np.arange(patients) % 2)[patient]
    levels = random.normal(size=(patients, genes))[patient] + random.normal(size=(len(patient), genes))
    levels[:, :5] += 0.5 * relapse[:, None]
    table = pd.DataFrame(levels.round(1)).add_prefix("gene_")
    return table.assign(patient=patient + 1, relapse=relapse)


if __name__ == "__main__":
    loans().to_csv(HERE / "loans.csv", index=False)
    (HERE / "visits.arff").write_text(arff.dumps(visits()))
    biopsies().to_csv(HERE / "biopsies.csv", index=False)
