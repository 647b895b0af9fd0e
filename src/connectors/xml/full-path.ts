// Any XPath 1.0, on a document in memory. It has no function that opens a file or an address.
import { createRequire } from "node:module";
import { runInNewContext } from "node:vm";
import { codeOf, messageOf, quote, RowtrailError } from "../../base/index.js";
import { childrenOf, isDeclaration, localOf, prefixOf, type XmlElement } from "./elements.js";
import { type Namespaces, uriOf } from "./path.js";

/** As much of the DOM as the library looks at. */
interface DomNode {
  nodeType: number;
  order: number;
  nodeName: string;
  localName?: string;
  prefix?: string | null;
  namespaceURI?: string | null;
  nodeValue?: string;
  attributes?: DomNode[] & { item(at: number): DomNode | undefined };
  childNodes: DomNode[];
  ownerDocument?: DomNode;
  ownerElement?: DomNode;
  parentNode: DomNode | null;
  firstChild: DomNode | null;
  previousSibling: DomNode | null;
  nextSibling: DomNode | null;
  compareDocumentPosition(other: DomNode): number;
  element?: XmlElement;
}

interface Library {
  parse(xpath: string): { select(options: { node: DomNode; namespaces(prefix: string): string }): DomNode[] };
}

const [ELEMENT, ATTRIBUTE, TEXT, DOCUMENT] = [1, 2, 3, 9];
const [PRECEDING, FOLLOWING] = [2, 4];
const MAX_SECONDS = 10;

function compareDocumentPosition(this: DomNode, other: DomNode): number {
  return other.order < this.order ? PRECEDING : FOLLOWING;
}

function domOf(root: XmlElement, plain: boolean): DomNode {
  let order = 0;
  function node(nodeType: number, nodeName: string, parentNode: DomNode | null, more?: Partial<DomNode>): DomNode {
    const previousSibling = parentNode?.childNodes.at(-1) ?? null;
    const links = { parentNode, previousSibling, firstChild: null, nextSibling: null, childNodes: [] };
    const ownerDocument = parentNode?.ownerDocument ?? parentNode ?? undefined;
    const made = { nodeType, nodeName, order: order++, compareDocumentPosition, ownerDocument, ...links, ...more };
    if (previousSibling) previousSibling.nextSibling = made;
    else if (parentNode) parentNode.firstChild = made;
    parentNode?.childNodes.push(made);
    return made;
  }
  const naming = (name: string, uri: string | undefined) => ({
    localName: localOf(name),
    prefix: prefixOf(name) || null,
    namespaceURI: (!plain && uri) || null,
  });
  function add(element: XmlElement, parent: DomNode): DomNode {
    const made = node(ELEMENT, element.name, parent, { ...naming(element.name, element.uri), element });
    const attributes = Object.entries(element.attributes).flatMap(([name, nodeValue]) => {
      const uri = prefixOf(name) && element.scope.get(prefixOf(name));
      return isDeclaration(name)
        ? []
        : node(ATTRIBUTE, name, null, { ...naming(name, uri), nodeValue, ownerElement: made });
    });
    made.attributes = Object.assign(attributes, { item: attributes.at });
    const children = childrenOf(element);
    if (children.length > 0 ? element.text.trim() : element.text)
      node(TEXT, "#text", made, { nodeValue: element.text });
    for (const child of children) add(child, made);
    return made;
  }
  return add(root, node(DOCUMENT, "#document", null));
}

/** With `plain`, as if nothing had a namespace. */
export function selectAll(root: XmlElement, xpath: string, namespaces: Namespaces, plain = false): XmlElement[] {
  // Its own types would declare the browser's globals for the whole program.
  const library: Library = createRequire(import.meta.url)("xpath");
  const refuse = (fault: string) => new RowtrailError("BAD_CONFIG", `sourceConfig.xpath ${quote(xpath)} ${fault}.`);
  function resolve(prefix: string): string {
    const uri = uriOf(prefix, namespaces) ?? root.scope.get(prefix);
    if (uri === undefined) throw new Error(`namespaces lacks the prefix ${prefix}`);
    return uri;
  }
  const asked = plain ? xpath.replace(/("[^"]*"|'[^']*'|[\w-]+::)|[\w.-]+:/g, "$1") : xpath;
  const node = domOf(root, plain);
  let found: DomNode[];
  try {
    const select = () => library.parse(asked).select({ node, namespaces: resolve });
    found = runInNewContext("select()", { select }, { timeout: MAX_SECONDS * 1000 });
  } catch (error) {
    throw codeOf(error) === "ERR_SCRIPT_EXECUTION_TIMEOUT"
      ? refuse(`takes over ${MAX_SECONDS} seconds. Give a path of names, and choose among the rows with frames.filter`)
      : refuse(`isn't an XPath 1.0 that selects elements: ${messageOf(error)}. Correct it`);
  }
  return found.map(({ element }) => {
    if (element) return element;
    throw refuse("selects something other than elements. End it at the elements that are the rows");
  });
}
