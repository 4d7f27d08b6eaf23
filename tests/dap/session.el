;;; session.el --- Drives dape with no display  -*- lexical-binding: t -*-
;; Usage: emacs --batch -l SET-UP -l session.el PROGRAM SOURCE LINE

(package-initialize)
(require 'dape)

(defun session-wait (test)
  (with-timeout (30 (error "Nothing came"))
    (while (not (funcall test))
      (accept-process-output nil 0.05))))

(defun session-top ()
  (when-let* ((connection (dape--live-connection 'stopped t)))
    (dape--current-stack-frame connection)))

(defun session-ask (command arguments)
  (let (reply)
    (dape-request (dape--live-connection 'last) command arguments
                  (lambda (body problem) (setq reply (list (or problem body)))))
    (session-wait (lambda () reply))
    (car reply)))

(defun session-report (line)
  (session-wait (lambda () (when-let* ((top (session-top))) (/= (plist-get top :line) line))))
  (princ (format "%s:%d\n" (plist-get (session-top) :name) (plist-get (session-top) :line)))
  (plist-get (session-top) :line))

(pcase-let ((`(,program ,source ,line) command-line-args-left))
  (find-file source)
  (forward-line (1- (string-to-number line)))
  (dape-breakpoint-toggle)
  (dape (dape--config-eval 'debugd (list :program program)))
  (setq line (session-report 0))
  (dape-next (dape--live-connection 'stopped))
  (setq line (session-report line))
  (let ((info (session-ask :dataBreakpointInfo '(:name "sold"))))
    (session-ask :setDataBreakpoints `(:breakpoints [(:dataId ,(plist-get info :dataId))])))
  (dape-continue (dape--live-connection 'stopped))
  (session-report line)
  (kill-emacs 0))
