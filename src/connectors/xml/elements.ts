// Elements that remember how they were written, so that an edit changes nothing around it.

/** The namespace of each prefix, with "" for the default one. */
export type Scope = ReadonlyMap<string, string>;

export interface Name {
  /** With its prefix. */
  name: string;
  uri: string;
}

export interface XmlElement extends Name {
  local: string;
  /** By their names as written, declarations of namespaces included. */
  attributes: Record<string, string>;
  scope: Scope;
  /** Its children, and the markup between them. */
  content: (XmlElement | string)[];
  /** What that markup says. */
  text: string;
  /** Its tags in the file, until it is edited. The second is empty if the first closes itself. */
  tags?: [string, string];
  line: number;
}

export const DOCUMENT_SCOPE: Scope = new Map([["xml", "http://www.w3.org/XML/1998/namespace"]]);

export const localOf = (name: string) => name.slice(name.indexOf(":") + 1);
export const prefixOf = (name: string) => name.slice(0, Math.max(0, name.indexOf(":")));
export const isDeclaration = (attribute: string) => attribute === "xmlns" || attribute.startsWith("xmlns:");

/** Another name with the same prefix. */
export const nameLike = ({ name, uri }: Name, local: string): Name => ({
  name: name.slice(0, name.indexOf(":") + 1) + local,
  uri,
});

export function elementIn(outer: Scope, name: string, attributes: Record<string, string>, line = 0): XmlElement {
  let own: Map<string, string> | undefined;
  for (const attribute in attributes) {
    if (!isDeclaration(attribute)) continue;
    own ??= new Map(outer);
    own.set(attribute.slice("xmlns:".length), attributes[attribute] ?? "");
  }
  const scope = own ?? outer;
  const uri = scope.get(prefixOf(name)) ?? "";
  return { name, local: localOf(name), uri, attributes, scope, content: [], text: "", tags: undefined, line };
}

/** The attribute that binds a name's prefix, unless it is bound so already. */
export function declarationFor(scope: Scope, { name, uri }: Name): Record<string, string> {
  const prefix = prefixOf(name);
  return (scope.get(prefix) ?? "") === uri ? {} : { [prefix ? `xmlns:${prefix}` : "xmlns"]: uri };
}

export function newElement(scope: Scope, name: Name, attributes: Record<string, string> = {}): XmlElement {
  return elementIn(scope, name.name, Object.assign(Object.create(null), declarationFor(scope, name), attributes));
}

/** An element in its parent's namespace, which is yet to be put there. */
export const childFor = (parent: XmlElement, local: string, attributes?: Record<string, string>) =>
  newElement(parent.scope, nameLike(parent, local), attributes);

export function childrenOf({ content }: XmlElement, local?: string): XmlElement[] {
  return content.filter((each): each is XmlElement => typeof each !== "string" && (!local || each.local === local));
}

/** Undefined removes it. */
export function setAttribute(element: XmlElement, name: string, value: string | undefined): void {
  if (element.attributes[name] === value) return;
  if (value === undefined) delete element.attributes[name];
  else element.attributes[name] = value;
  element.tags = undefined;
}

/** What XML 1.0 has no way to write. */
export const NOT_XML = /[^\t\n\r\x20-\ud7ff\ue000-\ufffd\u{10000}-\u{10ffff}]/u;

const ENTITIES: Record<string, string> = { "&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;" };

export const reference = (character: string) => ENTITIES[character] ?? `&#${character.codePointAt(0)};`;

// A parser turns any line end into a line feed, and all white space in an attribute into spaces.
const escapeText = (text: string) => text.replace(/[&<>\r\x7f-\x9f\u2028]/g, reference);
const escapeAttribute = (text: string) => text.replace(/[&<>"\t\n\r\x7f-\x9f\u2028]/g, reference);

/** Its children stay. */
export function setText(element: XmlElement, text: string): void {
  element.text = text;
  element.content = [...(text === "" ? [] : [escapeText(text)]), ...childrenOf(element)];
}

export function openTag({ name, attributes, tags }: XmlElement): string {
  if (tags?.[1]) return tags[0];
  let tag = `<${name}`;
  for (const attribute in attributes) tag += ` ${attribute}="${escapeAttribute(attributes[attribute] ?? "")}"`;
  return `${tag}>`;
}

export const closeTag = ({ name, tags }: XmlElement) => tags?.[1] || `</${name}>`;

export function markup(element: XmlElement): string {
  const { content, tags } = element;
  if (content.length === 0) return tags ? tags[0] + tags[1] : `${openTag(element).slice(0, -1)}/>`;
  let text = openTag(element);
  for (const each of content) text += typeof each === "string" ? each : markup(each);
  return text + closeTag(element);
}
