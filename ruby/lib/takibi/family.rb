# frozen_string_literal: true

module Takibi
  # A private folder that forked children record into, for the first process to gather. They write
  # as they go, so one that is killed or still runs has most of its recording there.
  #
  # The first process locks the folder, and its children inherit the lock. So a folder without one
  # was left by a family that was killed, and the next family removes it.
  class Family
    # A folder is made before it can be locked.
    GRACE_SECONDS = 60

    def self.create
      folders = [ENV.fetch("TMPDIR", ""), "/tmp", "/dev/shm", "."]
      parent = folders.find { |folder| File.directory?(folder) && File.writable?(folder) }
      path = File.expand_path("takibi-#{Random.urandom(8).unpack1("H*")}", parent)
      Dir.mkdir(path, 0o700)
      Dir.glob("takibi-#{"[0-9a-f]" * 16}", base: File.dirname(path)) do |name|
        remove_if_abandoned(File.join(File.dirname(path), name))
      end
      new(path, File.open(path).tap { |lock| lock.flock(File::LOCK_SH) })
    end

    def self.remove_if_abandoned(path)
      File.open(path, File::RDONLY | File::NOFOLLOW | File::NONBLOCK) do |lock|
        is_ours = lock.stat.directory? && lock.stat.owned?
        is_old = Time.now - lock.mtime > GRACE_SECONDS
        new(path).remove if is_ours && is_old && lock.flock(File::LOCK_EX | File::LOCK_NB)
      end
    rescue SystemCallError
      nil
    end
    private_class_method :remove_if_abandoned

    attr_reader :path

    def initialize(path, lock = nil)
      @path = path
      @lock = lock
    end

    # A file for this process, or nil if the gathering is over. A pid stays the same over an exec.
    def join
      time_ns = Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond)
      File.open(File.join(path, "#{time_ns}-#{Process.pid}.tkb"), "wbx")
    rescue SystemCallError
      nil
    end

    # Removes the folder, and returns the recordings that were in it.
    def gather
      recordings = []
      remove { |file| recordings << File.binread(file) }
      recordings.reject(&:empty?)
    rescue Errno::ENOENT
      warn "takibi: forked children are left out of the profile: #{path} was removed"
      []
    ensure
      @lock&.close
    end

    # Yields each recording's path first. The renaming keeps latecomers out.
    def remove
      closed = "#{path}-closed"
      File.rename(path, closed)
      Dir.children(closed).sort.map { |name| File.join(closed, name) }.each do |file|
        yield file if block_given?
        File.delete(file)
      end
      Dir.rmdir(closed)
    end
  end

  private_constant :Family
end
