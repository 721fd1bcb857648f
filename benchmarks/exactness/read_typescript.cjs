// Reads a JSON list of TypeScript texts. For each it prints the fields of oracles.Reading (or null), or with
// the argument "names" those of oracles.Names.
const ts = require("../../tests/tools/node_modules/typescript");
const Kind = ts.SyntaxKind;
const parse = (text, name = "a.ts") => ts.createSourceFile(name, text, ts.ScriptTarget.Latest, true);
const LOGICAL = [Kind.AmpersandAmpersandToken, Kind.BarBarToken, Kind.QuestionQuestionToken];
const MODULE_NOT_FOUND = [2307, 2792];
const isEmpty = (node) => ts.isEmptyStatement(node) || ts.isSemicolonClassElement(node);

// Formatters add and drop brackets, quotes round a key, and the bar in front of a union.
function shape(node) {
  if (ts.isParenthesizedExpression(node)) return shape(node.expression);
  if (ts.isParenthesizedTypeNode(node)) return shape(node.type);
  if (node.types?.length === 1 && !ts.isHeritageClause(node)) return shape(node.types[0]);
  if (node.parent?.name === node && node.text !== undefined) return ["name", node.text];
  let children = [];
  ts.forEachChild(node, (child) => void (isEmpty(child) || children.push(shape(child))));
  const label = [
    node.kind,
    node.operator ?? node.operatorToken?.kind ?? node.token,
    ts.isVariableDeclarationList(node) && node.flags & ts.NodeFlags.BlockScoped,
    node.flags & ts.NodeFlags.OptionalChain,
    node.isTypeOnly,
  ].join();
  if (node.kind === Kind.UnionType || LOGICAL.includes(node.operatorToken?.kind)) {
    children = children.flatMap((child) => (child[0] === label ? child.slice(2) : [child]));
  }
  const text = ts.isSourceFile(node) ? "" : (node.text ?? "");
  // Formatters also sort the flags of a regular expression.
  const sorted = (flags) => [...flags].sort().join("");
  return [label, ts.isRegularExpressionLiteral(node) ? text.replace(/\w*$/, sorted) : text, ...children];
}

function* nodes(node) {
  yield node;
  for (const child of node.getChildren()) if (!ts.isJSDoc(child)) yield* nodes(child);
}

function read(text) {
  const file = parse(text);
  if (file.parseDiagnostics.length) return null;
  const comments = new Map();
  const families = [];
  const place = (node) => [...text.slice(0, node.getStart())].length;
  for (const node of nodes(file)) {
    for (const find of [ts.getLeadingCommentRanges, ts.getTrailingCommentRanges]) {
      for (const { pos, end } of find(text, node.pos) ?? []) comments.set(pos, text.slice(pos, end));
    }
    const list = node.statements ?? node.members ?? node.properties ?? node.clauses ?? node.elements;
    const children = (list ?? node.arguments ?? []).filter((one) => !isEmpty(one));
    if (children.length) families.push([ts.isSourceFile(node) ? 0 : place(node), ...children.map(place)]);
  }
  return { tree: JSON.stringify(shape(file)), comments: [...comments.values()], families };
}

// Each text is checked alone, so whatever it imports has the type `any`.
function names(texts) {
  const options = { strict: true, target: ts.ScriptTarget.ES2022, module: ts.ModuleKind.ESNext, types: [] };
  const files = new Map(
    texts.map((text, n) => [`/text${n}.ts`, parse(`${text}\nexport {};`, `/text${n}.ts`)]),
  );
  const host = ts.createCompilerHost(options);
  const library = host.getSourceFile;
  host.getSourceFile = (name, ...rest) => files.get(name) ?? library(name, ...rest);
  const program = ts.createProgram([...files.keys()], options, host);
  return [...files.values()].map((file) => {
    const words = [...nodes(file)].filter(ts.isIdentifier);
    const isImport = ({ parent }) => ts.findAncestor(parent, ts.isImportClause);
    const imported = words
      .filter((word) => isImport(word) && word.parent.name === word)
      .map((word) => word.text);
    const codes = program.getSemanticDiagnostics(file).map((error) => error.code);
    return {
      errors: codes.filter((code) => !MODULE_NOT_FOUND.includes(code)).map((code) => `TS${code}`),
      unused: imported.filter((name) => words.filter((word) => word.text === name).length === 1),
      imported,
    };
  });
}

const texts = JSON.parse(require("fs").readFileSync(0, "utf8"));
console.log(JSON.stringify(process.argv[2] === "names" ? names(texts) : texts.map(read)));
