# frozen_string_literal: true

require_relative "extension"

module Takibi
  # Labels and markers, which any thread of any Ractor can give. A thread keeps its labels itself,
  # since a profile can start while they hold.
  module Notes
    KEY = :takibi_labels
    NONE = {}.freeze

    class << self
      def label(labels)
        raise ArgumentError, "Takibi.label needs a block" unless block_given?

        thread = Thread.current
        before = thread.thread_variable_get(KEY) || NONE
        changes = labels.to_h { |key, value| [text(key), text(value)] }
        begin
          apply(thread, before.merge(changes), changes.keys)
          yield
        ensure
          apply(thread, before, changes.keys)
        end
      end

      def mark(name, detail, since_ns) = Sampler.mark(text(name), text(detail), since_ns)

      # Tells a new recording of the labels that hold.
      def repeat_labels
        Thread.list.each do |thread|
          thread.thread_variable_get(KEY)&.each { |key, value| Sampler.label(thread, key, value) }
        end
      end

      private

      def text(value) = value.to_s.b.delete("\0")

      def apply(thread, labels, keys)
        thread.thread_variable_set(KEY, labels)
        keys.each { |key| Sampler.label(thread, key, labels.fetch(key, "")) unless key.empty? }
      end
    end
  end

  private_constant :Notes
end
