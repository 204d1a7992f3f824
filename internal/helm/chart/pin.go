package chart

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"text/template/parse"
	"time"
)

// Helm lets no caller replace a function of its templates, so a simulation replaces the calls in their text.

var (
	// unsteadyAction finds such a call in a value or a file, which a template may pass to tpl.
	unsteadyAction  = regexp.MustCompile(`\{\{([^}]*[^.$\w}])?(now|ago|randInt|shuffle)\b`)
	errUnsteadyText = errors.New("a value or a file of the chart uses the clock or chance")

	// ignoresOrder matches a pipeline whose result does not depend on the order of a map's keys.
	ignoresOrder = regexp.MustCompile(`\b(sortAlpha|len|has|mustHas)\b`)
)

// pinTemplate has now give one time. It makes the calls fail whose result is sometimes the same and sometimes not,
// since a comparison of two renderings would then come out by chance.
func pinTemplate(text string, now time.Time) (string, error) {
	tree, defined := parse.New("file"), map[string]*parse.Tree{}
	tree.Mode = parse.SkipFuncCheck
	if _, err := tree.Parse(text, "", "", defined); err != nil {
		return "", err
	}
	calls := map[parse.Pos]call{}
	for _, part := range defined {
		findCalls(part.Root, nil, calls)
	}
	// Going from the end keeps the earlier positions true.
	for _, at := range slices.Backward(slices.Sorted(maps.Keys(calls))) {
		if replacement := calls[at].replacement(now); replacement != "" {
			text = text[:at] + replacement + text[int(at)+len(calls[at].function):]
		}
	}
	return text, nil
}

// call is the use of a function, with the outermost pipeline that it is in.
type call struct {
	function string
	pipeline *parse.PipeNode
}

// replacement is empty for a call that stays.
func (c call) replacement(now time.Time) string {
	switch c.function {
	case "now":
		return fmt.Sprintf("(toDate %q %q)", time.RFC3339, now.Format(time.RFC3339))
	case "ago", "randInt", "shuffle":
		return "fail"
	case "keys", "values":
		if !ignoresOrder.MatchString(c.pipeline.String()) {
			return "fail"
		}
	}
	return ""
}

func findCalls(node parse.Node, pipeline *parse.PipeNode, calls map[parse.Pos]call) {
	if identifier, isCall := node.(*parse.IdentifierNode); isCall {
		calls[identifier.Pos] = call{identifier.Ident, pipeline}
	}
	if outermost, isPipeline := node.(*parse.PipeNode); isPipeline && pipeline == nil {
		pipeline = outermost
	}
	for _, child := range childrenOf(node) {
		findCalls(child, pipeline, calls)
	}
}

func childrenOf(node parse.Node) (children []parse.Node) {
	switch node := node.(type) {
	case *parse.ListNode:
		if node != nil {
			return node.Nodes
		}
	case *parse.PipeNode:
		if node == nil {
			return nil
		}
		for _, command := range node.Cmds {
			children = append(children, command.Args...)
		}
	case *parse.ActionNode:
		return []parse.Node{node.Pipe}
	case *parse.TemplateNode:
		return []parse.Node{node.Pipe}
	case *parse.ChainNode:
		return []parse.Node{node.Node}
	case *parse.IfNode:
		return []parse.Node{node.Pipe, node.List, node.ElseList}
	case *parse.RangeNode:
		return []parse.Node{node.Pipe, node.List, node.ElseList}
	case *parse.WithNode:
		return []parse.Node{node.Pipe, node.List, node.ElseList}
	}
	return children
}
