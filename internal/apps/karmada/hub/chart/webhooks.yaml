# What karmada-webhook serves, by the last part of its path: /mutate-KIND and /validate-KIND.
propagationpolicy: {group: policy, plural: propagationpolicies, mutate: [CREATE, UPDATE], validate: [CREATE, UPDATE]}
clusterpropagationpolicy: {group: policy, plural: clusterpropagationpolicies, mutate: [CREATE, UPDATE], validate: [CREATE, UPDATE]}
overridepolicy: {group: policy, plural: overridepolicies, mutate: [CREATE, UPDATE], validate: [CREATE, UPDATE]}
clusteroverridepolicy: {group: policy, plural: clusteroverridepolicies, validate: [CREATE, UPDATE]}
federatedresourcequota: {group: policy, plural: federatedresourcequotas, validate: [CREATE, UPDATE]}
clustertaintpolicy: {group: policy, plural: clustertaintpolicies, validate: [CREATE, UPDATE]}
resourcebinding: {group: work, plural: resourcebindings, mutate: [CREATE], validate: [CREATE, UPDATE]}
clusterresourcebinding: {group: work, plural: clusterresourcebindings, mutate: [CREATE]}
work: {group: work, plural: works, mutate: [CREATE, UPDATE]}
federatedhpa: {group: autoscaling, plural: federatedhpas, mutate: [CREATE, UPDATE], validate: [CREATE, UPDATE]}
cronfederatedhpa: {group: autoscaling, plural: cronfederatedhpas, validate: [CREATE, UPDATE]}
multiclusterservice: {group: networking, plural: multiclusterservices, mutate: [CREATE, UPDATE], validate: [CREATE, UPDATE]}
multiclusteringress: {group: networking, plural: multiclusteringresses, validate: [CREATE, UPDATE]}
resourceinterpretercustomization: {group: config, plural: resourceinterpretercustomizations, validate: [CREATE, UPDATE]}
resourceinterpreterwebhookconfiguration: {group: config, plural: resourceinterpreterwebhookconfigurations, validate: [CREATE, UPDATE]}
resourcedeletionprotection: {label: resourcetemplate.karmada.io/deletion-protected, validate: [DELETE]}
