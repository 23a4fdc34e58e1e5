"""A message as each service's JSON. Users' text goes only into fields that the service shows as it is."""

import html
from dataclasses import asdict
from typing import Any

from contracts_pipeline.alerts.message import Message, clip

Json = dict[str, Any]

_WEBHOOK_FORMAT = 1


def slack(message: Message) -> Json:
    blocks: list[Json] = [{"type": "header", "text": _slack_text(message.headline, 150)}]
    paragraphs = [message.introduction]
    for heading, lines in message.sections():
        paragraphs.append("\n".join([heading] * bool(heading) + [f"{label}: {text}" for label, text in lines]))
    blocks += [{"type": "section", "text": _slack_text(text, 3000)} for text in paragraphs if text]
    if message.link and message.event != "resolved":
        link = f"<{html.escape(message.link, quote=False)}|Open the runbook>"
        blocks.append({"type": "section", "text": {"type": "mrkdwn", "text": link, "verbatim": True}})
    text = _slack_text(message.text(), 4000)["text"]
    return {"text": text, "mrkdwn": False, "unfurl_links": False, "blocks": blocks}


def _slack_text(text: str, most: int) -> Json:
    """`<` starts every mention and link. A block over its limit has the whole message refused."""
    escaped = html.escape(text, quote=False)
    if len(escaped) > most:
        kept = escaped[: most - 1]
        cut_entity = kept.rfind("&") > kept.rfind(";")
        escaped = (kept[: kept.rfind("&")] if cut_entity else kept) + "…"
    return {"type": "plain_text", "text": escaped, "emoji": False}


def teams(message: Message) -> Json:
    color = "Good" if message.event == "resolved" else "Attention" if message.severity == "high" else "Warning"
    body = [_teams_line(_run(message.headline, weight="Bolder", size="Medium", color=color))]
    body += [_teams_line(_run(text)) for text in message.introduction.split("\n", 20) if text]
    for heading, lines in message.sections():
        rows = [[_run(heading, weight="Bolder")]] * bool(heading)
        rows += [[_run(f"{label}: ", isSubtle=True), _run(text)] for label, text in lines]
        body += [_teams_line(*row, spacing="None" if place else "Medium") for place, row in enumerate(rows)]
    card = {
        "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
        "type": "AdaptiveCard",
        "version": "1.4",
        "msteams": {"width": "Full"},
        "body": body,
    }
    if message.link and message.event != "resolved":
        card["actions"] = [{"type": "Action.OpenUrl", "title": "Open the runbook", "url": message.link}]
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "contentUrl": None, "content": card}
    return {"type": "message", "attachments": [attachment]}


def _teams_line(*runs: Json, **style: object) -> Json:
    """A TextBlock or a FactSet would read Markdown; a RichTextBlock does not."""
    return {"type": "RichTextBlock", "inlines": list(runs), **style}


def _run(text: str, **style: object) -> Json:
    # Teams makes a mention of <at>, and a date of {{DATE()}}. A zero-width space parts them.
    return {"type": "TextRun", "text": text.replace("<at", "<\u200bat").replace("{{", "{\u200b{"), **style}


def pagerduty(message: Message, routing_key: str) -> Json:
    event = {"routing_key": routing_key, "dedup_key": f"contracts-{message.incident}"}
    if message.ends_page:
        return event | {"event_action": "resolve"}
    about = message.about
    details: Json = {"Summary": message.introduction}
    for heading, lines in message.sections():
        texts = [f"{label}: {text}" for label, text in lines]
        key = heading or "About"
        details[key] = "\n".join([details[key], *texts] if key in details else texts)
    payload = {
        "summary": message.headline,
        "source": clip(about.source or about.contract or "contracts-pipeline", 255),
        "severity": "critical" if message.severity == "high" else "warning",
        "timestamp": message.at.isoformat(),
        "class": message.kind,
        "custom_details": details,
    }
    return event | {
        "event_action": "trigger",
        "client": "contracts-pipeline",
        "payload": payload | ({"component": about.contract} if about.contract else {}),
        "links": [{"href": message.link, "text": "Runbook"}] if message.link else [],
    }


def webhook(message: Message) -> Json:
    keys = asdict(message)
    about = keys.pop("about")
    for finding in keys["findings"]:
        del finding["consumers"]
    return {"format": _WEBHOOK_FORMAT, **keys, **about, "at": message.at.isoformat(), "text": message.text()}
