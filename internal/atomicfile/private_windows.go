package atomicfile

import (
	"io/fs"
	"os"
	"path/filepath"
	"unsafe"

	"golang.org/x/sys/windows"
)

// ownerOnly is an ACL that inherits nothing and admits the current user alone.
func ownerOnly(isDir bool) (*windows.SECURITY_DESCRIPTOR, error) {
	user, err := windows.GetCurrentProcessToken().GetTokenUser()
	if err != nil {
		return nil, err
	}
	inheritance := ""
	if isDir {
		inheritance = "OICI"
	}
	return windows.SecurityDescriptorFromString("D:P(A;" + inheritance + ";FA;;;" + user.User.Sid.String() + ")")
}

// create turns a mode that admits only the owner into such an ACL, from the file's first moment.
func create(dir *os.Root, name string, perm fs.FileMode) (*os.File, error) {
	if perm&0o077 != 0 {
		return dir.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	}
	descriptor, err := ownerOnly(false)
	if err != nil {
		return nil, err
	}
	path := filepath.Join(dir.Name(), name)
	wide, err := windows.UTF16PtrFromString(path)
	if err != nil {
		return nil, err
	}
	attributes := windows.SecurityAttributes{SecurityDescriptor: descriptor}
	attributes.Length = uint32(unsafe.Sizeof(attributes))
	handle, err := windows.CreateFile(wide, windows.GENERIC_WRITE, 0, &attributes, windows.CREATE_NEW, windows.FILE_ATTRIBUTE_NORMAL, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "create", Path: path, Err: err}
	}
	return os.NewFile(uintptr(handle), path), nil
}

// Restrict closes a file, or a folder with all that is or will be in it, to everyone but the current user.
func Restrict(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	wanted, err := ownerOnly(info.IsDir())
	if err != nil {
		return err
	}
	acl, _, err := wanted.DACL()
	// Setting a folder's ACL visits everything below it.
	if err != nil || hasACL(path, acl) {
		return err
	}
	err = windows.SetNamedSecurityInfo(path, windows.SE_FILE_OBJECT,
		windows.DACL_SECURITY_INFORMATION|windows.PROTECTED_DACL_SECURITY_INFORMATION, nil, nil, acl, nil)
	if err != nil {
		return &fs.PathError{Op: "set the ACL of", Path: path, Err: err}
	}
	return nil
}

// hasACL reports whether path has the one entry of wanted, and no other.
func hasACL(path string, wanted *windows.ACL) bool {
	descriptor, err := windows.GetNamedSecurityInfo(path, windows.SE_FILE_OBJECT, windows.DACL_SECURITY_INFORMATION)
	if err != nil {
		return false
	}
	acl, _, err := descriptor.DACL()
	var have, want *windows.ACCESS_ALLOWED_ACE
	if err != nil || acl == nil || acl.AceCount != 1 || windows.GetAce(acl, 0, &have) != nil || windows.GetAce(wanted, 0, &want) != nil {
		return false
	}
	return have.Header == want.Header && have.Mask == want.Mask &&
		(*windows.SID)(unsafe.Pointer(&have.SidStart)).Equals((*windows.SID)(unsafe.Pointer(&want.SidStart)))
}
