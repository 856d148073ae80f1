// Prints the installed package's public declarations, as lines of `path: alternative | ...`.
import { createRequire } from "node:module";
import { dirname } from "node:path";

import ts from "typescript";

const folder = dirname(createRequire(import.meta.url).resolve("ferrule"));
const entry = `${folder}/index.d.ts`;
const program = ts.createProgram([entry], {
  strict: true,
  module: ts.ModuleKind.NodeNext,
  types: [],
});
const checker = program.getTypeChecker();
const exported = checker
  .getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(entry)))
  .map((symbol) => checker.getAliasedSymbol(symbol));
const facts = new Map();

const note = (path, fact) => facts.set(path, (facts.get(path) ?? new Set()).add(fact));
const isOurs = (symbol) =>
  symbol.declarations?.some((it) => it.getSourceFile().fileName.startsWith(folder));
const isPublic = ({ valueDeclaration: it, name }) =>
  !name.startsWith("#") &&
  !(it && ts.getCombinedModifierFlags(it) & ts.ModifierFlags.NonPublicAccessibilityModifier);

const isRecursive = (union) =>
  union.types.some(
    (member) => checker.isArrayType(member) && checker.getTypeArguments(member)[0] === union,
  );

/** An exported type is named. A union, or any other, is taken apart, so that it may gain members. */
function describe(path, type) {
  const named = [type.aliasSymbol, type.symbol].find((symbol) => exported.includes(symbol));
  if (named && (!type.isUnion() || isRecursive(type))) {
    note(path, named.name);
  } else {
    takeApart(path, type);
  }
}

function takeApart(path, type) {
  if (type.isUnionOrIntersection()) {
    type.types.forEach((member) => describe(path, member));
  } else if (!(type.flags & ts.TypeFlags.Object)) {
    note(path, checker.typeToString(type));
  } else if (type.objectFlags & ts.ObjectFlags.ClassOrInterface || isForeignReference(type)) {
    describeNamed(path, type);
  } else {
    describeMembers(path, type);
  }
}

const isForeignReference = (type) =>
  type.objectFlags & ts.ObjectFlags.Reference && !isOurs(type.symbol ?? {});

function describeNamed(path, type) {
  if (type.symbol && isOurs(type.symbol)) {
    describeMembers(path, type);
    return;
  }
  note(path, type.symbol?.name ?? "tuple");
  const items = type.objectFlags & ts.ObjectFlags.Reference ? checker.getTypeArguments(type) : [];
  items
    .filter(
      (item) => item.symbol?.name !== "ArrayBuffer" && item.aliasSymbol?.name !== "ArrayBufferLike",
    )
    .forEach((item) => describe(`${path}<${type.symbol?.name}>`, item));
}

function describeSignature(path, signature) {
  note(path, `needs ${signature.minArgumentCount}`);
  for (const [index, parameter] of signature.parameters.entries()) {
    describe(`${path}.${index}`, checker.getTypeOfSymbol(parameter));
  }
  describe(`${path}.result`, signature.getReturnType());
}

function describeMembers(path, type) {
  const signatures = [...type.getCallSignatures(), ...type.getConstructSignatures()];
  for (const [index, signature] of signatures.entries()) {
    if (isPublic({ name: "", valueDeclaration: signature.declaration })) {
      describeSignature(`${path}(${index || ""})`, signature);
    }
  }
  for (const { type: item } of checker.getIndexInfosOfType(type)) {
    describe(`${path}[]`, item);
  }
  for (const member of type.getProperties().filter(isOurs).filter(isPublic)) {
    describe(`${path}.${checker.symbolToString(member)}`, checker.getTypeOfSymbol(member));
  }
}

for (const symbol of exported) {
  if (symbol.flags & ts.SymbolFlags.Type) {
    const type = checker.getDeclaredTypeOfSymbol(symbol);
    takeApart(symbol.name, type);
    const bases = type.getBaseTypes()?.filter((base) => exported.includes(base.symbol));
    bases?.forEach((base) => note(symbol.name, `extends ${base.symbol.name}`));
  }
  if (symbol.flags & ts.SymbolFlags.Value) {
    describeMembers(`typeof ${symbol.name}`, checker.getTypeOfSymbol(symbol));
  }
}
for (const path of [...facts.keys()].sort()) {
  console.log(`${path}: ${[...facts.get(path)].sort().join(" | ")}`);
}
