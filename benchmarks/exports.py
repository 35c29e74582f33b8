"""Simulated exports whose rows have the columns, quoting and size of real ones."""

import csv
import json
import random
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path

CLASSES = ("Positive", "Negative", "Neutral")
WORDS = "the a of river film people never quite good bad morning again because city café they would price".split()  # noqa: SIM905
MTURK_COLUMNS = (  # noqa: SIM905
    "HITId HITTypeId Title Description Keywords Reward CreationTime MaxAssignments RequesterAnnotation "
    "AssignmentDurationInSeconds AutoApprovalDelayInSeconds Expiration NumberOfSimilarHITs LifetimeInSeconds "
    "AssignmentId WorkerId AssignmentStatus AcceptTime SubmitTime AutoApprovalTime ApprovalTime RejectionTime "
    "RequesterFeedback WorkTimeInSeconds LifetimeApprovalRate Last30DaysApprovalRate Last7DaysApprovalRate "
    "Input.index Input.screen_name Input.created_at Input.text Answer.sentiment.label Approve Reject"
).split()
ZOONIVERSE_COLUMNS = (  # noqa: SIM905
    "classification_id user_name user_id user_ip workflow_id workflow_name workflow_version created_at gold_standard "
    "expert metadata annotations subject_data subject_ids"
).split()
Vote = tuple[int, int, str, datetime, datetime]  # its number, annotator, label, start and end


def items(votes: int, per_item: int, chance: random.Random) -> Iterator[tuple[int, str, list[Vote]]]:
    """Each item's number, text and votes."""
    for item, first in enumerate(range(0, votes, per_item)):
        text = " ".join(chance.choices(WORDS, k=5)) + chance.choice(["", ", too", ' "so"', "\nand more"])
        truth, cast = chance.choice(CLASSES), []
        for number, who in enumerate(chance.sample(range(1, 2001), min(per_item, votes - first)), first):
            start = datetime(2024, 5, 1) + timedelta(seconds=chance.uniform(0, 3e6))
            label = truth if chance.random() < 0.6 else chance.choice(CLASSES)
            cast.append((number, who, label, start, start + timedelta(seconds=chance.uniform(3, 90))))
        yield item, text, cast


def write_mturk(path: Path, votes: int) -> None:
    """As MTurk does, it quotes every cell and leaves the last two out of each row."""
    chance, made = random.Random(0), "Wed May 01 00:00:00 PDT 2024"
    with path.open("w", newline="", encoding="utf-8") as file:
        rows = csv.writer(file, quoting=csv.QUOTE_ALL)
        rows.writerow(MTURK_COLUMNS)
        for item, text, cast in items(votes, 3, chance):
            hit = f"3{chance.getrandbits(116):029X}"
            for _, who, label, start, end in cast:
                accepted, sent = (f"{moment:%a %b %d %H:%M:%S PDT %Y}" for moment in (start, end))
                rate = f"100% ({who % 90}/{who % 90})"
                rows.writerow([
                    hit, "3" + "T" * 29, "Tone", "Judge a post", "tone, text", "$0.02", made, 3, "BatchId:1234567;",
                    120, 259200, made, "", "", f"3{chance.getrandbits(116):029X}", f"A{who:013d}", "Approved", accepted,
                    sent, sent, sent, "", "", (end - start).seconds, rate, rate, rate, item, f"user{item % 997}",
                    "1/7/2024 0:00", text, label,
                ])  # fmt: skip


def write_zooniverse(path: Path, votes: int) -> None:
    """Two questions, and in one row of five a drawing, which makes that row's annotations unlike any other's."""
    chance = random.Random(0)
    with path.open("w", newline="", encoding="utf-8") as file:
        rows = csv.writer(file, lineterminator="\n")
        rows.writerow(ZOONIVERSE_COLUMNS)
        for item, _, cast in items(votes, 10, chance):
            subject = json.dumps({item: {"retired": None, "Filename": f"camera_{item}.jpg"}})
            for number, who, label, start, end in cast:
                tasks = [
                    {"task": "T0", "task_label": "What is the mood of this picture?", "value": label},
                    {"task": "T1", "task_label": "How many animals can you see?", "value": [str(chance.randrange(12))]},
                ]
                if chance.random() < 0.2:
                    box = {name: chance.randrange(64000) / 64 for name in ("x", "y", "width", "height")}
                    mark = box | {"tool": 0, "frame": 0, "details": [], "tool_label": "Box"}
                    tasks.append({"task": "T2", "task_label": "Mark each animal", "value": [mark]})
                began, ended = (moment.isoformat(timespec="milliseconds") + "Z" for moment in (start, end))
                metadata = {"started_at": began, "finished_at": ended, "live_project": True}
                rows.writerow([
                    number, f"volunteer{who}", who, f"{who:020x}", 2030, "Pictures from the trail", "27.36",
                    f"{end:%Y-%m-%d %H:%M:%S} UTC", "", "", json.dumps(metadata),
                    json.dumps(tasks, separators=(",", ":")), subject, item,
                ])  # fmt: skip


def write_label_studio(path: Path, votes: int) -> None:
    """One line of JSON, as Label Studio writes it."""
    chance = random.Random(0)

    def annotation(item: int, number: int, who: int, label: str, start: datetime, end: datetime) -> dict:
        result = {"id": f"{chance.getrandbits(40):010x}", "type": "choices", "value": {"choices": [label]}}
        return {
            "id": number, "completed_by": who,
            "result": [result | {"origin": "manual", "to_name": "text", "from_name": "tone"}],
            "reviews": [], "was_cancelled": False, "ground_truth": False, "created_at": f"{end.isoformat()}Z",
            "updated_at": f"{end.isoformat()}Z", "draft_created_at": f"{start.isoformat()}Z",
            "lead_time": round((end - start).total_seconds(), 3), "prediction": {}, "result_count": 0,
            "unique_id": f"{chance.getrandbits(144):036x}", "import_id": None, "last_action": "submitted",
            "task": item, "project": 7, "updated_by": who, "parent_prediction": None, "parent_annotation": None,
            "last_created_by": who,
        }  # fmt: skip

    with path.open("w", encoding="utf-8") as file:
        for item, text, cast in items(votes, 5, chance):
            made = f"{cast[0][3].isoformat()}Z"
            task = {
                "id": item, "annotations": [annotation(item, *vote) for vote in cast], "file_upload": "posts.csv",
                "drafts": [], "predictions": [], "data": {"text": text}, "meta": {}, "created_at": made,
                "updated_at": made, "inner_id": item, "total_annotations": len(cast), "cancelled_annotations": 0,
                "total_predictions": 0, "comment_count": 0, "unresolved_comment_count": 0,
                "last_comment_updated_at": None, "project": 7, "updated_by": None, "comment_authors": [],
            }  # fmt: skip
            file.write(("," if item else "[") + json.dumps(task, separators=(",", ":")))
        file.write("]")


# Each file's writer, and the question to read.
EXPORTS = {
    "mturk.csv": (write_mturk, "sentiment"),
    "zooniverse.csv": (write_zooniverse, "T0"),
    "label-studio.json": (write_label_studio, "tone"),
}
