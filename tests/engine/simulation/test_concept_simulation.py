import json
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fewframes.errors import InputError
from fewframes.simulation.concept_datasets import read_table
from fewframes.video.encoding import encode_jpeg
from tests.support import films
from tests.support.backend import run_command

TABLE = "file,video,order,ball,wet road\nb.jpg,v,1,0,1\na.jpg,v,0,1,0\n"


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        TABLE.replace("road\n", "road,Remarks\n").replace("1\n", "1,checked\n"),
        "\ufeff" + TABLE.replace(",", ";").replace("\n", "\r\n").replace(";1", ";1,0"),
        "My labels\n\n" + TABLE.replace("file,video", "File, Video ").replace("\n", ",\n,,,,,\n"),
        "Label file\n" + TABLE.replace("road\n", "road,Notes\n").replace("1\n", '1,"two\nlines"\n'),
        "order;ball;wet road;file\n1E+01;;x;b.jpg\n2,5;X;;a.jpg\n",
        'file\tvideo\torder\tball\t"wet road"\nb.jpg\tv\t1\tFALSE\tTRUE\na.jpg\tv\t0\tyes\t\n',
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    (tmp_path / "labels.csv").write_text(text, encoding="utf-8", newline="")
    table = read_table(tmp_path)
    assert (table.files, table.concepts) == (["a.jpg", "b.jpg"], ["ball", "wet road"])
    assert table.truth.tolist() == [[True, False], [False, True]]


@pytest.mark.parametrize(
    "row",
    [
        *("c.jpg,v,2,1", "c.jpg,v,2,1,0,1", "a.jpg,v,2,1,0", "c.jpg,v,2,2,0", "c.jpg,v,x,1,0"),
        *('c.jpg,v,"1,200",1,0', 'c.jpg,v,2,1,"0\nd.jpg,v,3,1,0', "c\0.jpg,v,2,1,0"),
    ],
)
def test_a_bad_row_is_named(tmp_path, row):
    (tmp_path / "labels.csv").write_text(TABLE + row)
    with pytest.raises(InputError, match=r"labels\.csv, line 4"):
        read_table(tmp_path)


@pytest.mark.parametrize(
    ("text", "message"),
    [("ball,file\n1,a.jpg\n0\n", "line 3: it has 1 cells"), ("\nfile,ball,Ball\n", "line 2: .* names Ball twice")],
)
def test_a_table_that_does_not_fit_its_header_is_refused(tmp_path, text, message):
    (tmp_path / "labels.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_table(tmp_path)


def test_a_column_that_is_left_out_is_named(tmp_path, caplog):
    (tmp_path / "labels.csv").write_text("file,ball,Regen\na.jpg,1,ja\nb.jpg,0,nein\n")
    assert read_table(tmp_path).concepts == ["ball"]
    assert "the column Regen has no 0 or 1" in caplog.text


def test_held_out_files_are_listed_as_windows_names_them(tmp_path):
    (tmp_path / "labels.csv").write_text("file,ball\nday\\a.jpg,1\nday/b.jpg,0\n")
    (tmp_path / "test_files.txt").write_text('File;\r\n"day\\b.jpg";\r\n')
    table = read_table(tmp_path)
    assert (table.files, table.is_held_out.tolist()) == (["day/a.jpg", "day/b.jpg"], [False, True])
    (tmp_path / "test_files.txt").write_text("day/b.jpg\n\nc.jpg")
    with pytest.raises(InputError, match=r"test_files\.txt, line 3: c\.jpg is not in"):
        read_table(tmp_path)


@given(st.text('01ab,;" \t\n.x', max_size=40))
def test_any_rows_give_a_table_or_a_clear_error(tmp_path_factory, text):
    folder = tmp_path_factory.getbasetemp()
    (folder / "labels.csv").write_text(TABLE + text)
    try:
        table = read_table(folder)
    except InputError as error:
        assert "labels.csv, line" in str(error)
    else:
        assert table.truth.shape == (len(table.files), 2)


def simulate(folder, environment, *arguments):
    environment = {**environment, "FEWFRAMES_DATA_DIR": str(folder / "data")}
    done = run_command("simulate", "concepts", *arguments, "--out", "out", folder=folder, environment=environment)
    assert done.returncode == 0, done.stderr
    return json.loads((folder / "out" / "results.json").read_text())


def test_relevance_beats_random_and_second_looks_mend_errors(tmp_path, small_model):
    shows = ["ball" if number % 6 == 0 else None for number in range(70)]
    with zipfile.ZipFile(tmp_path / "images.zip", "w") as archive:
        for number, shown in enumerate(shows):
            archive.writestr(f"{number}.jpg", encode_jpeg(films.picture(number, shown)))
    rows = [f"{number}.jpg,v,{number},{int(bool(shown))}\n" for number, shown in enumerate(shows)]
    (tmp_path / "labels.csv").write_text("file,video,order,ball\n" + "".join(rows))
    (tmp_path / "test_files.txt").write_text("\n".join(f"{number}.jpg" for number in range(10)))
    options = ["--strategy", "relevance", "--strategy", "Random", "--step", 5, "--no-neighbours", "--error-rate", 0.05]
    rows = {(row["strategy"], row["answers"]): row for row in simulate(tmp_path, small_model, ".", *options)}
    assert rows["relevance", 25]["found"] >= 0.8 > rows["random", 25]["found"]
    assert (rows["relevance", 60]["ap"], rows["relevance", 60]["unfound_estimate"]) == (1, 0)
    ends = [rows[strategy, 60] for strategy in ("relevance", "random")]
    assert sum(row["errors_left"] for row in ends) < sum(row["errors_made"] for row in ends)
    assert (tmp_path / "out" / "curves.png").stat().st_size > 10_000


@pytest.mark.slow
def test_the_name_alone_starts_every_concept_of_the_drives(tmp_path, research_data):
    rows = simulate(tmp_path, {}, research_data / "concepts" / "camvid", "--budget", 90, "--no-neighbours")
    assert np.mean([row["ap"] for row in rows if row["answers"] == 90]) > 0.85
