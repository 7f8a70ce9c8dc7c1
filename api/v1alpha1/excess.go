package v1alpha1

// Excess says why an object is past the limits. It is never stored: a reader sets it when it keeps only part of such an object.
type Excess struct{ Field, Detail string }
