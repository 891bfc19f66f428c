"""From a file to syntax trees and annotations, with the build's compiler as the authority."""
