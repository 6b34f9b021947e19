from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from raysim.errors import RaysimError
from raysim.tables.logs import LogLayout, read_log

REAL = Path(__file__).parents[3] / "shared" / "data"


def table(text):
    return pd.read_csv(StringIO(text.replace(";", "\n")))


def read(text, **flags):
    return read_log(table(text), LogLayout(**flags))


def rows(log):
    """Person, item, visit, attempt and outcome of each row."""
    names = np.array(log.items)[log.item]
    columns = log.ids[log.person], names, log.visit, log.attempt, log.correct
    return list(zip(*(column.tolist() for column in columns), strict=True))


def test_a_file_with_the_generators_names_needs_no_flags(tmp_path):
    (tmp_path / "log.csv").write_text(
        "person,item,visit,attempt,correct,required\n"
        "7,3,1,1,,False\n7,5,1,1,0,True\n\n7,5,2,2,1,True\n7,3,2,1,1,False\n2,3,1,1,0,False\n"
    )
    log = read_log(LogLayout().read(tmp_path / "log.csv"))
    assert rows(log) == [
        (7, "3", 1, 1, -1),
        (7, "5", 1, 1, 0),
        (7, "5", 2, 2, 1),
        (7, "3", 2, 1, 1),
        (2, "3", 1, 1, 0),
    ]
    assert log.required.tolist() == [False, True, True, False, False]
    assert (log.ids.name, log.has_visits, log.dropped) == ("person", True, {})
    assert {a.dtype.name for a in (log.person, log.item, log.visit, log.attempt, log.correct)} == {
        "int32"
    }


def slowly(frame, gap, shortest, longest, most):
    """The rules of a timed log, one row at a time."""
    kept, dropped = [], 0
    for person in frame.person.unique():
        visit, last_time, history, visits = 0, -np.inf, {}, {}
        for row in frame[frame.person == person].sort_values("t").itertuples():
            visit, last_time = visit + (row.t - last_time > gap), row.t
            answers = history.setdefault(row.item, [])
            attempt = len(answers) + 1
            counts = row.outcome != "study" and (
                not answers or shortest <= row.t - answers[-1] <= longest
            )
            if counts and row.outcome != "skip":
                answers.append(row.t)
            if counts and attempt <= most:
                number = visits.setdefault(visit, len(visits) + 1)
                code = {"right": 1, "wrong": 0, "skip": -1}[row.outcome]
                kept.append((person, row.item, number, attempt, code))
            else:
                dropped += 1
    return kept, dropped


@pytest.mark.parametrize(("seed", "size", "persons"), [(0, 300, 9), (1, 300, 90), (2, 20_000, 40)])
def test_a_shuffled_log_matches_a_slow_reading(seed, size, persons):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "person": rng.integers(persons, size=size),
            "item": rng.choice(list("abcd"), size),
            "t": rng.permutation(size) * 1000 / size,
            "outcome": rng.choice(["right", "wrong", "skip", "study"], size),
        }
    )
    flags = {"gap": 5, "min_interval": 20, "max_interval": 300, "max_attempts": 4}
    log = read_log(frame, LogLayout(time="t", drop_outcome="STUDY", **flags))
    assert (rows(log), sum(log.dropped.values())) == slowly(frame, *flags.values())


def test_dropped_rows_are_counted_by_reason():
    log = read(
        "id,item,t,score;1,a,0,0;1,a,1,0;1,a,10,0;1,a,20,0;1,a,999,1;1,b,3,hint",
        time="t", min_interval=5, max_interval=100, max_attempts=2, drop_outcome="hint",
    )  # fmt: skip
    assert log.items == ("a",)
    assert log.dropped == {
        "with an ignored outcome": 1,
        "too soon after the previous attempt": 1,
        "too late after the previous attempt": 1,
        "past attempt 2": 1,
    }


@pytest.mark.parametrize(
    ("text", "attempts", "outcomes"),
    [
        ("id,item,correct;1,a,0;1,a,;1,a,1", [1, 2, 2], [0, -1, 1]),
        ("id,item,attempt,correct;1,a,2,1;1,a,1,0", [1, 2], [0, 1]),
        ("id,item,attempt,correct;1,a,0,0;1,a,1,1", [1, 2], [0, 1]),
        ("id,item,attempt,correct;1,a,1,;1,a,2,1", [1, 1], [-1, 1]),
        ("id,item,attempt,correct;1,a,1,;1,a,1,1", [1, 1], [-1, 1]),
        ("id,item,attempt,correct;1,a,,;1,a,1,1", [1, 1], [-1, 1]),
        ("id,item,attempt,correct;1,a,2,0;1,a,4,1", [2, 4], [0, 1]),
        ("id,item,visit,attempt,correct;1,a,1,1,0;1,a,1,2,0;1,a,2,1,1", [1, 2, 3], [0, 0, 1]),
    ],
)
def test_attempts_count_answers(text, attempts, outcomes):
    log = read(text)
    assert (log.attempt.tolist(), log.correct.tolist()) == (attempts, outcomes)
    assert log.has_visits == ("visit" in text)


@pytest.mark.parametrize(
    "text",
    [
        "id,item,visit,correct;1,b,10,1;1,a,9,0",
        "id,item,visit,correct;1,a,pre,0;1,b,post,1",
        "id,item,visit,correct;1,b,13/02/2024,1;1,a,20/01/2024,0",
        "id,item,visit,timestamp,correct;1,b,3,50,1;1,a,8,40,0",
    ],
)
def test_visits_are_numbered_in_their_order(text):
    assert rows(read(text)) == [(1, "a", 1, 1, 0), (1, "b", 2, 1, 1)]


@pytest.mark.parametrize(
    ("early", "late", "flags"),
    [
        ("2024-01-31 23:00:00", "2024-02-01T02:00", {}),
        ("2024-02-01T01:00:00+02:00", "2024-02-01T02:00:00Z", {}),
        ("31.01.2024 23:00", "01.02.2024 02:00", {}),
        ("1/31/2024 11:00 PM", "2/1/2024 2:00 AM", {}),
        ("31 Jan 2024 23:00", "1 Feb 2024 02:00", {}),
        ("31/01/24 23:00", "01/02/24 02:00", {"date_format": "%d/%m/%y %H:%M"}),
        ("01/02/2024 23:00", "02/02/2024 02:00", {"date_format": "%d/%m/%Y %H:%M"}),
    ],
)
def test_dates_in_any_spelling_are_three_hours_apart(early, late, flags):
    text = f"id,item,time,correct;1,a,{late},1;1,a,{early},0"
    assert rows(read(text, gap="179m", **flags)) == [(1, "a", 1, 1, 0), (1, "a", 2, 2, 1)]
    assert read(text, gap="3 hours", **flags).visit.tolist() == [1, 1]


def test_outcomes_in_words_and_marks():
    words = "id,item,outcome;1,a,CORRECT;1,b,Wrong;1,c,true;1,d,0;1,e,ok;1,f,Hint;1,g,0.69999999"
    log = read(words, right="OK", skipped="hint", pass_mark=0.7)
    assert log.correct.tolist() == [1, 0, 1, 0, 1, -1, 1]
    assert read(
        "id,item,score;1,a,2;1,b,1;1,c,9", right=2, wrong="1", missing=9
    ).correct.tolist() == [*(1, 0, -1)]


@pytest.mark.parametrize(("choice", "kept"), [("first", [0]), ("last", [1]), ("keep", [0, 0, 1])])
def test_duplicates_are_resolved_as_asked(choice, kept):
    log = read("id,item,timestamp,correct;1,a,5,0;1,a,5,0;1,a,5,1", duplicates=choice)
    assert log.correct.tolist() == kept
    assert sum(log.dropped.values()) == 3 - len(kept)


DATED = "id,item,time,correct;1,a,2024-01-01,0;1,a,2024-01-02,1"


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ("id,item,correct;1,a,0.6;1,b,0.25", {}, r"0\.25, 0\.6.*--pass-mark"),
        ("id,item,correct;1,a,STUDY;1,b,1", {}, "'STUDY'.*--drop-outcome STUDY"),
        ("id,item,correct;1,a,-9;1,b,1", {"pass_mark": 1}, "-9.*--skipped"),
        ("id,item,correct;1,a,x", {"right": "x", "wrong": "X"}, "two meanings"),
        ("id,item,correct;1,a,", {}, "no answers"),
        ("id,item,correct;1,a,x", {"drop_outcome": "x"}, "no answers; 1 rows with an ignored"),
        ("id,item,correct;1,,1", {}, "'item' is empty in row 1"),
        ("id,item,attempt,correct;4,a,1,0;4,a,1,1", {}, "Person 4, item 'a'.*--duplicates"),
        ("id,item,attempt,correct;4,a,1.5,0", {}, "1.5.*whole numbers"),
        ("id,item,attempt,timestamp,correct;4,a,2,1,0;4,a,1,2,0", {}, "fall.*--gap"),
        ("id,item,required,correct;4,a,maybe,0", {}, "'maybe'.*true or false"),
        ("id,item,time,correct;1,a,12.5,0", {}, "--time time.*--ignore time"),
        ("id,item,time,correct;1,a,01/02/2024,0", {}, "ambiguous.*01/02/2024.*%d/%m/%Y.*%m/%d/%Y"),
        ("id,item,time,correct;1,a,01/02/24,0", {}, "01/02/24.*--date-format"),
        (DATED + ";1,b,soon,1", {}, "'soon'.*--date-format"),
        (DATED, {"date_format": "%Q"}, "not a format"),
        (DATED, {"gap": "30"}, "needs a unit"),
        (DATED, {"gap": "5ms"}, "not a duration"),
        (DATED, {"gap": "-1h"}, "not a duration"),
        (DATED, {"min_interval": "2d", "max_interval": "1d"}, "longer than"),
        (DATED, {"item": "items"}, "Did you mean 'item'"),
        (DATED, {"item": "id", "id": "id"}, "different columns"),
        (DATED, {"max_attempts": 0}, "at least 1"),
        ("id,item,t,correct;1,a,1,0", {"time": "t", "gap": "1h"}, "plain number"),
        ("id,item,correct;1,a,0", {"min_interval": "1h"}, "--time"),
        ("id,qid,correct;1,a,0", {}, "suggests a log.*--item.*attempt counts"),
        ("a,b;1,0;2,1", {}, "'b' holds 0.*--missing 0.*--response"),
        ("a,b;1,1.5;2,1", {}, "'b' holds 1.5"),
        ("id,a;1,1;1,2", {}, "duplicate ids"),
        ("id,a;1,1;2,2;Total,3", {}, "'Total', is not a person"),
        ("id,item,correct;ann,a,1;Ann,b,0", {}, "letter case.*'ann', 'Ann'"),
        ("a;300000000", {}, "--max-attempts"),
        ("code,a;" + ";".join(f"{n + 1},1" for n in range(30)), {}, "--ignore code"),
    ],
)
def test_bad_input_names_its_cause_and_remedy(text, flags, message):
    with pytest.raises(RaysimError, match=message):
        read(text, **flags)


def test_counts_expand_no_further_than_the_maximum():
    log = read("student,a,b;x,2,−1;y,,;z,4000000000,3;w,99,-3", max_attempts=3, missing="99")
    assert rows(log) == [
        *[("x", "a", 1, 1, 0), ("x", "a", 1, 2, 1), ("x", "b", 1, 1, 0)],
        *[("z", "a", 1, attempt, 0) for attempt in (1, 2, 3)],
        *[("z", "b", 1, attempt, int(attempt == 3)) for attempt in (1, 2, 3)],
        *[("w", "b", 1, attempt, 0) for attempt in (1, 2, 3)],
    ]
    assert (list(log.ids), log.has_visits) == (list("xyzw"), False)
    assert log.dropped == {"past attempt 3": 4_000_000_000 - 3}


def test_counts_without_ids_are_named_by_row():
    pd.testing.assert_index_equal(read("a;1;2").ids, pd.RangeIndex(1, 3, name="row"))


@pytest.mark.skipif(not REAL.is_dir(), reason="the real data are not beside this clone")
@pytest.mark.parametrize(
    ("name", "flags", "persons", "total"),
    [
        ("lkt_practice_log", {"drop_outcome": "STUDY", "gap": "12h"}, 478, 58_316),
        ("forget_se", {"item": "qid", "time": "log_id", "pass_mark": 1}, 186, 10_873),
        ("sirtmm_mmdata", {}, 437, 2802 + 2 * 1253 + 3 * 922 + 4 * 704),
    ],
)
def test_every_row_of_a_real_file_is_accounted_for(name, flags, persons, total):
    layout = LogLayout(max_attempts=3, **flags)
    log = read_log(layout.read(REAL / f"{name}.csv"), layout)
    assert (len(log.ids), len(log.person) + sum(log.dropped.values())) == (persons, total)


def test_entries_keep_their_times_skills_and_places_in_the_table():
    frame = pd.DataFrame(
        [
            ("b", "q1", 1, 1_700_000_030, "Add ~~ carry"),
            (None, None, None, None, None),
            ("a", "q1", "hint", 1_700_000_010, "unused"),
            ("b", "q2", 0, 1_700_000_020, None),
            ("a", "q3", 1, 1_700_000_040, "add; ADD |borrow"),
        ],
        columns=["student", "item", "correct", "timestamp", "Skill"],
        index=[9, 9, 3, 2, 1],
    )
    log = read_log(frame, LogLayout(drop_outcome=["hint"]))
    assert log.row.tolist() == [3, 0, 4]
    assert (log.time - 1_700_000_000).tolist() == [20, 30, 40]
    assert [log.skill_sets[k] for k in log.skill_set] == [(), ("Add", "carry"), ("Add", "borrow")]
    assert log.skills == ("Add", "carry", "borrow")


@pytest.mark.parametrize("cells", [[7.0, None, 8.0], [[7], [], [8, 7]]])
def test_skills_may_be_numbers_or_lists(cells):
    frame = pd.DataFrame({"id": 1, "item": [1, 2, 3], "correct": 1, "kc": cells})
    assert read_log(frame, LogLayout(skill="kc")).skills == ("7", "8")
    assert read_log(frame).skill_set is None


def test_a_row_of_labels_is_named():
    rows = [(str(k // 5), str(k % 5), str(k % 2)) for k in range(40)]
    labels = ("Who answered", "Which task", "Was it right")
    frame = pd.DataFrame([labels, *rows], columns=["student", "item", "correct"])
    with pytest.raises(RaysimError, match="--drop-rows 1"):
        read_log(frame)
