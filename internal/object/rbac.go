package object

import (
	"cmp"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Rights are what a ServiceAccount may do.
type Rights struct {
	Rules []rbacv1.PolicyRule
	// Partial is true when it is also bound to a role whose rules are not known.
	Partial bool
}

// Rights returns what the bindings in the set grant to each ServiceAccount, in any namespace.
func (s Set) Rights() map[Key]Rights {
	granted := map[Key]Rights{}
	for _, u := range s.Where(func(key Key) bool {
		return key.Group == rbacv1.GroupName && (key.Kind == "RoleBinding" || key.Kind == "ClusterRoleBinding")
	}) {
		binding := As[rbacv1.RoleBinding](u)
		rules, known := s.rulesOf(binding)
		for _, subject := range binding.Subjects {
			if subject.Kind == rbacv1.ServiceAccountKind {
				account := Key{ServiceAccount, cmp.Or(subject.Namespace, binding.Namespace), subject.Name}
				granted[account] = Rights{slices.Concat(granted[account].Rules, rules), granted[account].Partial || !known}
			}
		}
	}
	return granted
}

func (s Set) rulesOf(binding *rbacv1.RoleBinding) (rules []rbacv1.PolicyRule, known bool) {
	key := Key{GroupKind: schema.GroupKind{Group: rbacv1.GroupName, Kind: binding.RoleRef.Kind}, Name: binding.RoleRef.Name}
	if key.Kind == "Role" {
		key.Namespace = binding.Namespace
	}
	switch {
	case s[key] != nil:
		role := As[rbacv1.ClusterRole](s[key])
		return role.Rules, role.AggregationRule == nil
	case key.Name == "cluster-admin":
		return []rbacv1.PolicyRule{{Verbs: []string{"*"}, APIGroups: []string{"*"}, Resources: []string{"*"}}}, true
	}
	// Kubernetes' own roles for reading and for delegated authentication allow no write that matters here.
	return nil, slices.Contains([]string{"view", "system:auth-delegator", "extension-apiserver-authentication-reader"}, key.Name)
}

// Writing returns the rules that allow some write.
func (r Rights) Writing() []rbacv1.PolicyRule {
	return slices.DeleteFunc(slices.Clone(r.Rules), func(rule rbacv1.PolicyRule) bool {
		return !slices.ContainsFunc(rule.Verbs, func(verb string) bool { return slices.Contains([]string{"*", "create", "update", "patch"}, verb) })
	})
}

// Writes returns the rules that allow some write to a resource.
func (r Rights) Writes(group, resource string) []rbacv1.PolicyRule {
	has := func(list []string, item string) bool {
		return slices.Contains(list, item) || slices.Contains(list, "*")
	}
	return slices.DeleteFunc(r.Writing(), func(rule rbacv1.PolicyRule) bool {
		return !has(rule.APIGroups, group) || !has(rule.Resources, resource)
	})
}
