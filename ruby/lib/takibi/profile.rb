# frozen_string_literal: true

require "zlib"
require_relative "extension"

module Takibi
  # A finished profile. It holds a recording, so it can be marshalled, and opens on any machine.
  class Profile
    # `self` and `total` are in the profile's unit.
    Function = Struct.new(:name, :self, :total, :self_percent, :total_percent, :kind, :origin,
                          :package, :binary, keyword_init: true)

    # In the order of the core's enum tk_frames.
    FRAMES = %i[default all native managed].freeze
    private_constant :FRAMES

    class << self
      # A recording, or a file that Marshal made of a profile. No object is loaded from it.
      def read(path)
        File.open(path, "rb") do |file|
          new(Recording.merge([file.read]), [Recording.readers(file.fileno)])
        end
      end

      # Checks a place to write to, and returns it with a path made absolute.
      def destination(out, format)
        return out.tap { Recording.render(nil, (format || :tkb).to_s, "", nil) } if stream?(out)

        path = File.expand_path(out)
        Recording.render(nil, format&.to_s, path, nil)
        return path if File.writable?(File.exist?(path) ? path : File.dirname(path))

        raise ArgumentError, "cannot write #{out}: its folder is missing, or not writable"
      end

      def _load(bytes) = new(bytes)

      private

      def stream?(out) = out.respond_to?(:write) && !(defined?(Pathname) && out.is_a?(Pathname))
    end

    # `readers` has an entry for each file that it was read from: who may read that.
    def initialize(bytes, readers = [])
      @bytes = bytes.b.freeze
      @readers = readers
    end

    def _dump(_depth) = @bytes

    def samples(event: nil) = summary(event:)[:samples]
    def duration = summary[:duration_ns] / 1e9
    def unit(event: nil) = summary(event:)[:unit]
    def warnings(event: nil) = summary(event:)[:warnings]

    # All that `takibi report --json` tells.
    def summary(frames: :default, event: nil)
      require "json"
      @summaries ||= {}
      @summaries[[frames, event]] ||=
        JSON.parse(Recording.summary(@bytes, nil, view(frames, event)), symbolize_names: true)
    end

    # The costliest first, by self.
    def functions(frames: :default, event: nil)
      rows = summary(frames:, event:)[:functions]
      rows.map { |row| Function.new(**row.slice(*Function.members)) }
    end

    def [](name, event: nil) = functions(event:).find { |function| function.name == name }

    # From [thread, root, ..., leaf] to its count.
    def stacks(frames: :default, event: nil)
      render(:folded, frames:, event:).force_encoding("UTF-8").each_line(chomp: true).to_h do |line|
        stack, _, count = line.rpartition(" ")
        [stack.split(";"), Integer(count)]
      end
    end

    def to_s(limit: 20, frames: :default, event: nil)
      Recording.summary(@bytes, limit, view(frames, event))
    end

    def tree(frames: :default, event: nil) = Recording.tree(@bytes, view(frames, event))

    # The source of the function with that name, with what each line costs.
    def annotate(name, frames: :default, event: nil)
      Recording.source(@bytes, name, view(frames, event))
    end

    def inspect = "#<Takibi::Profile #{samples} samples in #{duration.round(2)} s>"
    def +(other) = Profile.new(Recording.merge([@bytes, other._dump(0)]), @readers | other.readers)

    # The bytes of a file in that format.
    def render(format, frames: :default, event: nil)
      Recording.render(@bytes, format.to_s, "", view(frames, event)).first.b
    end

    # To a path, whose extension tells the format, or to anything with `write`. A block is given the
    # number of source files that were embedded.
    def write(out, format: nil, frames: :default, event: nil)
      out = Profile.destination(out, format)
      path, format = out.is_a?(String) ? [out, format] : ["", format || :tkb]
      bytes, sources, sources_readers =
        Recording.render(@bytes, format&.to_s, path, view(frames, event))
      path.empty? ? out.write(bytes.b) : write_file(path, bytes, [*@readers, sources_readers])
      yield sources if block_given?
      self
    end

    protected

    attr_reader :readers

    private

    # Opening a pipe can block, which Ruby's own open does without holding up other threads.
    def write_file(path, bytes, readers)
      return File.binwrite(path, bytes) if File.exist?(path) && !File.file?(path)

      IO.open(Recording.overwrite(path, readers), "wb") { |file| file.write(bytes) }
    end

    def view(frames, event)
      index = FRAMES.index(frames) or
        raise ArgumentError, "frames: must be one of #{FRAMES.inspect}, not #{frames.inspect}"
      [index, event&.to_s]
    end
  end
end
