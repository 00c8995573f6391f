"""The three labelled sets, each as papers and claims, divided by paper into a part to fit and a part to hold out.

A data folder holds scifact/ (corpus.jsonl.gz, claims_train.jsonl), trials/ (abstracts.jsonl, claims.jsonl) and
pubmedqa/ (pqal_dev.json). data/README.md credits them. They are not ours to ship.
"""

import gzip
import json
import zlib
from dataclasses import dataclass, field
from pathlib import Path

HELD_OUT_TENTHS = 3


@dataclass(frozen=True)
class Claim:
    id: str
    text: str
    answer: str
    source: str  # the paper that it was written from, which may not be in the corpus
    stances: dict[str, str] = field(default_factory=dict)  # yes or no, for each paper that settles it
    evidence: list[str] = field(default_factory=list)  # the sentences that the labellers marked

    @property
    def is_held_out(self) -> bool:
        return is_held_out(self.source)


@dataclass(frozen=True)
class Dataset:
    papers: dict[str, dict[str, str]]  # id, title and abstract, by id
    claims: list[Claim]


def is_held_out(paper: str) -> bool:
    return zlib.crc32(paper.encode()) % 10 < HELD_OUT_TENTHS


def read_lines(path: Path) -> list[dict]:
    content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    return [json.loads(line) for line in content.splitlines()]


def scifact(folder: Path) -> Dataset:
    corpus = {str(paper["doc_id"]): paper for paper in read_lines(folder / "corpus.jsonl.gz")}
    claims = []
    for claim in read_lines(folder / "claims_train.jsonl"):
        rationales = [(paper, each) for paper, found in claim["evidence"].items() for each in found]
        stances = {paper: "yes" if each["label"] == "SUPPORT" else "no" for paper, each in rationales}
        evidence = [corpus[paper]["abstract"][at].strip() for paper, each in rationales for at in each["sentences"]]
        answer, source = next(iter(stances.values()), "maybe"), str(min(claim["cited_doc_ids"]))
        claims.append(Claim(str(claim["id"]), claim["claim"], answer, source, stances, evidence))
    papers = {
        name: {"id": name, "title": paper["title"], "abstract": " ".join(map(str.strip, paper["abstract"]))}
        for name, paper in corpus.items()
    }
    return Dataset(papers, claims)


def trials(folder: Path) -> Dataset:
    claims = []
    for claim in read_lines(folder / "claims.jsonl"):
        answer, source = claim["expected_answer"], claim["source"]
        settled = ({source: answer}, [claim["evidence"]]) if answer != "maybe" else ({}, [])
        claims.append(Claim(claim["id"], claim["statement"], answer, source, *settled))
    return Dataset({paper["id"]: paper for paper in read_lines(folder / "abstracts.jsonl")}, claims)


def pubmedqa(folder: Path) -> Dataset:
    """The abstracts get their conclusions back, and no titles, which are mostly the questions themselves."""
    records = json.loads((folder / "pqal_dev.json").read_text("utf-8"))
    papers, claims = {}, []
    for pmid, record in records.items():
        papers[pmid] = {"id": pmid, "title": "", "abstract": " ".join([*record["CONTEXTS"], record["LONG_ANSWER"]])}
        answer = record["final_decision"]
        claims.append(Claim(pmid, record["QUESTION"], answer, pmid, {pmid: answer} if answer != "maybe" else {}))
    return Dataset(papers, claims)


def read_all(data: Path) -> dict[str, Dataset]:
    return {read.__name__: read(data / read.__name__) for read in (scifact, trials, pubmedqa)}
