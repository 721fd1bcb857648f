// Reads a JSON list of Go texts, and prints the fields of oracles.Reading for each, or null.
package main

import (
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"sort"
	"strings"
)

func read(text string) any {
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "", text, parser.ParseComments|parser.SkipObjectResolution)
	if err != nil {
		return nil
	}
	tree, imports, comments, families := []string{}, []string{}, []string{}, [][]int{}
	place := func(node ast.Node) int { return len([]rune(text[:files.Position(node.Pos()).Offset])) }
	var open []bool
	ast.Inspect(file, func(node ast.Node) bool {
		var detail any
		var children []ast.Node
		statements := func(list []ast.Stmt) {
			for _, one := range list {
				// gofmt sets a label one level to the left.
				if _, label := one.(*ast.LabeledStmt); !label {
					children = append(children, one)
				}
			}
		}
		switch one := node.(type) {
		case nil:
			if open[len(open)-1] {
				tree = append(tree, ")")
			}
			open = open[:len(open)-1]
			return false
		case *ast.CommentGroup, *ast.EmptyStmt:
			return false
		case *ast.ParenExpr:
			open = append(open, false)
			return true
		case *ast.ImportSpec:
			imports = append(imports, fmt.Sprint(one.Name, one.Path.Value))
			return false
		case *ast.Ident:
			detail = one.Name
		case *ast.BasicLit:
			if detail = one.Value; one.Kind != token.STRING && one.Kind != token.CHAR {
				detail = strings.ToLower(one.Value)
			}
		case *ast.BinaryExpr:
			detail = one.Op
		case *ast.UnaryExpr:
			detail = one.Op
		case *ast.AssignStmt:
			detail = fmt.Sprint(one.Tok, len(one.Lhs))
		case *ast.IncDecStmt:
			detail = one.Tok
		case *ast.BranchStmt:
			detail = one.Tok
		case *ast.RangeStmt:
			detail = one.Tok
		case *ast.ChanType:
			detail = one.Dir
		case *ast.CallExpr:
			detail = one.Ellipsis.IsValid()
		case *ast.TypeSpec:
			detail = one.Assign.IsValid()
		case *ast.SliceExpr:
			detail = one.Low == nil
		case *ast.GenDecl:
			detail = one.Tok
			for _, spec := range one.Specs {
				children = append(children, spec)
			}
		case *ast.BlockStmt:
			statements(one.List)
		case *ast.CaseClause:
			statements(one.Body)
		case *ast.CommClause:
			statements(one.Body)
		case *ast.CompositeLit:
			for _, element := range one.Elts {
				children = append(children, element)
			}
		case *ast.StructType:
			for _, field := range one.Fields.List {
				children = append(children, field)
			}
		}
		family := []int{place(node)}
		for _, child := range children {
			if _, empty := child.(*ast.EmptyStmt); !empty {
				family = append(family, place(child))
			}
		}
		if len(family) > 1 {
			families = append(families, family)
		}
		tree, open = append(tree, fmt.Sprintf("(%T %v", node, detail)), append(open, true)
		return true
	})
	for _, group := range file.Comments {
		for _, comment := range group.List {
			// gofmt adds the new form of a build constraint beside the old one.
			if !strings.HasPrefix(comment.Text, "//go:build") || !strings.Contains(text, "// +build") {
				comments = append(comments, comment.Text)
			}
		}
	}
	sort.Strings(imports)
	return map[string]any{"tree": append(imports, tree...), "comments": comments, "families": families}
}

func main() {
	var texts []string
	if err := json.NewDecoder(os.Stdin).Decode(&texts); err != nil {
		panic(err)
	}
	readings := []any{}
	for _, text := range texts {
		readings = append(readings, read(text))
	}
	json.NewEncoder(os.Stdout).Encode(readings)
}
