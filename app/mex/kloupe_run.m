function [result, details] = kloupe_run(command, inputs, varargin)
%KLOUPE_RUN Run any of kloupe's commands.
%   RESULT = KLOUPE_RUN(COMMAND, {ARGUMENT, ...}, NAME, VALUE, ...) runs one
%   command of kloupe-commands(7). KLOUPE_RUN('help').text lists them.
%
%   An argument is a matrix; a cell array of texts; a struct of columns, which is
%   a table; or a text, such as the name of a file or of a value. An option's
%   value is any of those too. A lone argument that is not a cell array needs no
%   braces. COMMAND may also hold arguments and options, as they would be typed.
%
%   RESULT is an array, a cell array of texts, or a struct for a table or a
%   result. Rows, columns and labels count from 0, as they do in the commands.
%   To keep a value in kloupe for later commands, name it: 's = sweep'.
%
%   [RESULT, DETAILS] = KLOUPE_RUN(...) also gives the device, the notes, the
%   timing, and what the command reports of an array or a table that it makes.
%
%   Example:
%     s = kloupe_run('s = sweep', [1; 2; 10; 11; 20; 21], 'k', 2:4);
%     picture = kloupe_run('plot s');
%     disp(picture.text)
%
%   See also KLOUPE_SCORE, KLOUPE_KMEANS.
    me = mfilename();
    if nargin < 1 || ~(ischar(command) || isa(command, 'string'))
        fail(me, 'invalid', 'it takes a command, as in kloupe_run(''count'', X)');
    elseif nargin < 2
        inputs = {};
    elseif ~iscell(inputs)
        inputs = {inputs};
    end
    for i = 1:numel(inputs)
        inputs{i} = as_value(me, inputs{i}, sprintf('argument %d', i));
    end
    [result, details] = call_gateway(me, char(command), inputs, as_options(me, varargin, @as_value), false);
    report = details.report;
    details = rmfield(details, 'report');
    for name = fieldnames(report)'
        details.(name{1}) = report.(name{1});
    end
end
