// A message as each kind of receiver takes it. Names of pipelines, columns and rules go only where no markup is read.

import { figure } from "../base/index.js";
import type { Notice, Notify } from "../config/index.js";
import type { Message } from "./notices.js";

const LINK_LABELS: Record<Notice, string> = {
  held: "Review the changes",
  failed: "See why it failed",
  recovered: "See the run",
  missed: "See the run",
  stale: "See the pipeline",
};

/** Slack refuses a header over 150 characters and a section over 3,000, and Teams a card over 28 kB. */
const MOST = { header: 150, details: 8, detail: 500, text: 3000 };

const entities = (text: string) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

/** Chat tools read `<…>` and `@name` as links and mentions. */
const plain = (text: string) => entities(text).replaceAll("@", "@\u200b");

/** Never within an entity or a surrogate pair. */
function cut(text: string, length: number): string {
  return text.length <= length ? text : `${text.slice(0, length - 1).replace(/&\w{0,3}$|[\ud800-\udbff]$/, "")}…`;
}

function firstDetails({ details }: Message): string[] {
  const more = details.length - MOST.details;
  return [...details.slice(0, MOST.details), ...(more > 0 ? [`…and ${figure(more)} more`] : [])];
}

function json({ facts, headline, details }: Message) {
  return { ...facts, text: `${plain(`Rowtrail: ${[headline, ...details].join(". ")}.`)} ${facts.url}` };
}

/** The link is no button, since Slack wants an app to answer each click on one. */
function slack(message: Message) {
  const { facts, headline } = message;
  const words = (text: string, most: number) => ({ type: "plain_text", text: cut(plain(text), most), emoji: false });
  const link = `<${entities(facts.url).replaceAll("|", "%7C")}|${LINK_LABELS[facts.event]}>`;
  return {
    // For notifications, which show no blocks.
    text: cut(plain(`Rowtrail: ${headline}`), MOST.text),
    mrkdwn: false,
    unfurl_links: false,
    blocks: [
      { type: "header", text: words(headline, MOST.header) },
      ...firstDetails(message).map((detail) => ({ type: "section", text: words(detail, MOST.detail) })),
      { type: "section", text: { type: "mrkdwn", text: link, verbatim: true } },
    ],
  };
}

/** With the plain members too: the same addresses serve flows that read those. */
function teams(message: Message) {
  const { facts, headline } = message;
  // A TextRun reads no Markdown, but it does read {{DATE(…)}}.
  const line = (text: string, style = {}) => ({
    type: "RichTextBlock",
    inlines: [{ type: "TextRun", text: cut(text.replace(/\{(?=\{)/g, "{\u200b"), MOST.detail), ...style }],
  });
  const content = {
    $schema: "http://adaptivecards.io/schemas/adaptive-card.json",
    type: "AdaptiveCard",
    version: "1.2",
    body: [
      line(headline, { weight: "Bolder", size: "Medium" }),
      ...firstDetails(message).map((detail) => line(detail)),
    ],
    actions: [{ type: "Action.OpenUrl", title: LINK_LABELS[facts.event], url: facts.url }],
  };
  const card = { contentType: "application/vnd.microsoft.card.adaptive", contentUrl: null, content };
  return { ...json(message), type: "message", attachments: [card] };
}

export const FORMATS = { json, slack, teams } satisfies Record<Notify["format"], (message: Message) => object>;
