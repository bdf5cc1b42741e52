"""`tcascade topics`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option, echo

import tcascade as tc
from tcascade.cli import inputs
from tcascade.cli.options import Seed
from tcascade.progress import log

FILES = ("topics.csv", "preferences.csv", "words.csv")


@inputs.reads(inputs.UNIT)
def topics(
    events: inputs.Events,
    text: Annotated[Path, Option(metavar="FILE", help="cascade,text: what each cascade says.")],
    out: Annotated[Path, Option(metavar="DIR", help=f"The folder for {', '.join(FILES)}.")],
    n_topics: Annotated[int | None, Option(help="How many topics; by default chosen from the text.")] = None,
    seed: Seed = 0,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace those three files.")] = False,
    **reading: Any,
) -> None:
    """Learn topics from text: each cascade's mix, each node's preferences and each topic's words."""
    from tcascade.data.write import refuse_replacing
    from tcascade.storage.folder import check_writable, writing

    check_writable(out)
    refuse_replacing([out / name for name in FILES], overwrite, events, text)
    cascades = tc.read_cascades(events, text=text, **reading)
    log.info("%s", cascades.describe())
    model = tc.TopicModel.learn(cascades.text, n_topics, seed)
    tables = (*model.apply(cascades).mix_tables(), model.words(20))
    with writing(out) as staging:
        for name, table in zip(FILES, tables, strict=True):
            tc.write_csv(table, staging / name)
    for share, (name, words) in zip(model.mean_mix, model.words().groupby("topic", sort=False), strict=True):
        echo(f"{share:4.0%}  {name}: {' '.join(words.word)}")
