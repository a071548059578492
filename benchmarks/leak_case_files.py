"""Writes out the scripts of `leak_cases/`, with their data and expected verdicts.

A `.case` file is a sound script and a leaking one at once. A line that ends in `# clean` or `# leak`
belongs to that script only; `# leak` and `# blame` mark the lines that are fair to blame. A line
`#: path` starts another file of the case. A first line such as `#! warning --groups id` gives the flawed
script's verdict and the options of the check.
"""

import csv
import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd

CASES = Path(__file__).with_name("leak_cases")
_MARK = re.compile(r"  # (clean|leak|blame)$")


def write_data(folder):
    folder.mkdir(parents=True)
    rng, n = np.random.default_rng(0), 400
    loans = pd.DataFrame(
        {
            "id": np.arange(1000, 1000 + n),
            "region": rng.choice(["north", "south", "east", "west"], n),
            "office": [f"o{k}" for k in rng.integers(40, size=n)],
            "purpose": rng.choice(["car", "home", "study"], n),
            "age": rng.integers(20, 70, n),
            "income": rng.lognormal(3.7, 0.4, n).round(1),
            "debt_ratio": rng.beta(2, 4, n).round(3),
            "late": rng.poisson(0.8, n),
        }
    )
    risk = 4 * loans.debt_ratio + 0.6 * loans.late - 0.02 * loans.income - 1.8
    loans["default"] = np.where(rng.logistic(size=n) < risk, "yes", "no")
    loans.loc[rng.random(n) < 0.08, "income"] = np.nan
    loans.to_csv(folder / "loans.csv", index=False)
    loans.to_parquet(folder / "loans.parquet")
    loans.to_json(folder / "loans.jsonl", orient="records", lines=True)

    demand = pd.DataFrame(
        {"day": pd.date_range("2023-01-01", periods=300), "promo": rng.integers(2, size=300)}
    )
    demand["temperature"] = (12 + 9 * np.sin(np.arange(300) / 58) + rng.normal(0, 2, 300)).round(1)
    demand["units"] = (
        90 + 2 * demand.temperature + 15 * demand.promo + rng.normal(0, 3, 300).cumsum()
    ).round(1)
    demand.to_csv(folder / "demand.csv", index=False)

    X = rng.normal(size=(200, 25))
    y = X[:, :5] @ rng.normal(size=5) + rng.normal(0, 1.5, 200)
    np.savez(folder / "signals.npz", X_train=X[:140], y_train=y[:140], X_test=X[140:], y_test=y[140:])
    np.save(folder / "features.npy", X)
    np.save(folder / "target.npy", y)
    np.savetxt(folder / "plain.txt", np.column_stack([X[:, :8], y]))
    with closing(sqlite3.connect(folder / "store.db")) as database:
        pd.DataFrame(X[:, :8]).add_prefix("x").assign(y=y).to_sql("plain", database, index=False)

    topics = rng.integers(2, size=160)
    words = [" ".join(f"w{k}" for k in rng.integers(20 * t, 200 + 20 * t, 15)) for t in topics]
    notes = [{"text": text, "topic": ("billing", "fault")[t]} for text, t in zip(words, topics, strict=True)]
    (folder / "notes.jsonl").write_text("".join(json.dumps(note) + "\n" for note in notes))

    headless = loans[["age", "debt_ratio", "late", "default"]].assign(age=loans.age / 50)[:120]
    headless.to_csv(folder / "headless.csv", index=False, header=False)
    loans.iloc[:280].to_csv(folder / "train.csv", index=False)
    loans.iloc[280:].to_csv(folder / "test.csv", index=False)
    write_houses(folder, rng)
    write_related_rows(folder, np.random.default_rng(1))
    write_series(folder, np.random.default_rng(2))


def write_houses(folder, rng, n=360):
    district = rng.integers(24, size=n)
    houses = pd.DataFrame(
        {
            "Id": np.arange(1, n + 1),
            "District": [f"d{k}" for k in district],
            "Style": rng.choice(["flat", "terrace", "detached"], n),
            "Area": rng.lognormal(4.6, 0.3, n).round(),
            "Quality": rng.integers(1, 11, n),
            "Built": rng.integers(1920, 2020, n),
            "Frontage": np.where(rng.random(n) < 0.15, np.nan, rng.normal(20, 5, n).round(1)),
        }
    )
    log_price = 8 + 0.8 * np.log(houses.Area) + 0.07 * houses.Quality + rng.normal(0, 0.2, 24)[district]
    houses["Price"] = np.exp(log_price + rng.normal(0, 0.15, n)).round(-2).astype(int)
    houses.to_csv(folder / "houses.csv", index=False)


def write_related_rows(folder, rng):
    person = rng.permutation(np.repeat(np.arange(60), 5))
    visits = pd.DataFrame(rng.normal(size=(60, 5))[person] + rng.normal(0, 0.3, (300, 5))).add_prefix("m")
    visits["ill"] = rng.integers(2, size=60)[person]
    visits.insert(0, "scan", [f"P{k:03}_{n}.png" for n, k in enumerate(person)])
    visits.insert(1, "donor", [f"P{k:03}" for k in person])
    visits.round(3).to_csv(folder / "visits.csv", index=False)

    claims = pd.DataFrame({"age": rng.integers(18, 80, 240), "amount": rng.lognormal(7, 1, 240).round()})
    claims["kind"] = rng.choice(["car", "home", "travel"], 240)
    claims["years"] = rng.integers(30, size=240)
    claims["fraud"] = (np.log(claims.amount) + rng.normal(0, 1.5, 240) > 7.3).astype(int)
    claims["days_held"] = np.where(claims.fraud == 1, rng.integers(30, 90, 240), rng.integers(30, size=240))
    claims.to_csv(folder / "claims.csv", index=False)
    twice = pd.concat([claims, claims.sample(90, random_state=0)]).sample(frac=1, random_state=0)
    twice = twice.drop(columns="days_held").reset_index(drop=True)
    twice.to_csv(folder / "claims_twice.csv", index_label="row")
    twice[:230].to_csv(folder / "claims_train.csv", index=False)
    twice[230:].to_csv(folder / "claims_test.csv", index=False)

    notes = pd.read_json(folder / "notes.jsonl", lines=True)
    pd.concat([notes, notes[::3]]).to_csv(folder / "notes_twice.csv", index=False)
    images, classes = rng.random((120, 6, 6)), rng.integers(2, size=120)
    again = rng.permutation(np.r_[:120, :60])
    np.savez(folder / "images.npz", images=images[again], classes=classes[again])


def write_series(folder, rng):
    days = pd.bdate_range("2022-01-03", periods=320)
    close = 50 * np.exp(rng.normal(0, 0.015, 320).cumsum())
    prices = pd.DataFrame({"Date": days.strftime("%d/%m/%Y"), "Close": close.round(3)})
    prices["Open"] = (close * np.exp(rng.normal(0, 0.006, 320))).round(3)
    prices["Volume"] = rng.integers(10_000, 90_000, 320)
    prices.to_csv(folder / "prices.csv", index=False)

    gaps = pd.read_csv(folder / "demand.csv")
    gaps.loc[5::17, "temperature"] = np.nan
    gaps.to_csv(folder / "demand_gaps.csv", index=False)

    sales = pd.DataFrame({"shop": np.repeat(list("abcd"), 90), "week": np.tile(np.arange(90), 4)})
    sales["sold"] = (200 + rng.normal(0, 6, (4, 90)).cumsum(axis=1)).ravel().round(1)
    sales.to_csv(folder / "sales.csv", index=False)

    activity = np.repeat(rng.integers(3, size=24), 50)
    motion = pd.DataFrame({"subject": np.repeat(np.arange(4), 300), "activity": activity})
    motion["ax"] = (rng.normal(0, 1 + 0.3 * activity) + np.repeat(rng.normal(size=24), 50)).round(3)
    motion["ay"] = rng.normal(0.2 * activity).round(3)
    motion.to_csv(folder / "motion.csv", index=False)


def write_case(case, verdict, folder):
    """Write one script of a case, and return its row of expected.csv."""
    name = f"{verdict}_{case.stem}.py"
    files, blamed = {name: []}, []
    lines = files[name]
    source = case.read_text().replace("team", f"team_{verdict}").splitlines()
    flawed, *options = source.pop(0).split()[1:] if source[0].startswith("#!") else ["leak"]
    for line in source:
        mark = found[1] if (found := _MARK.search(line)) else None
        if line.startswith("#: "):
            lines = files.setdefault(line[3:], [])
        elif mark in (None, "blame", verdict):
            lines.append(_MARK.sub("", line))
            blamed += [len(lines)] if mark and verdict == "leak" else []
    for path, content in files.items():
        (folder / path).parent.mkdir(exist_ok=True)
        (folder / path).write_text("\n".join(content) + "\n")
    expected = flawed if verdict == "leak" else verdict
    return {"file": name, "args": " ".join(options), "verdict": expected, "lines": " ".join(map(str, blamed))}


def write_cases(folder):
    write_data(folder / "data")
    rows = [write_case(case, v, folder) for case in sorted(CASES.glob("*.case")) for v in ("leak", "clean")]
    with (folder / "expected.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
